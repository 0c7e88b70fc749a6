// Barriers, warp operations, fences and special registers.
#include <llvm/ADT/StringSwitch.h>

#include "cpu/jit/ptx_operation.h"
#include "cpu/machine/builtins.h"

using namespace llvm;

namespace cudamem::cpu {
namespace {

// The value and the predicate in a result of the scheduler's.
Values unpack(Emitter& ir, Value* result) {
  return {extractLane(ir, result, 0, 32), extractLane(ir, result, 32, 1)};
}

WarpOperation operationOf(const PtxOperation& op) {
  using enum WarpOperation;
  if (op.is("match")) return op.has("all") ? MatchAll : MatchAny;
  if (op.is("elect")) return Elect;
  for (const StringRef modifier : op.modifiers()) {
    // clang-format off
    const auto operation = StringSwitch<std::optional<WarpOperation>>(modifier)
        .Case("warp", Sync).Case("up", ShuffleUp).Case("down", ShuffleDown)
        .Case("bfly", ShuffleButterfly).Case("idx", ShuffleIndex)
        .Case("all", All).Case("any", Any).Case("uni", Uniform).Case("ballot", Ballot)
        .Case("add", Add).Case("min", Min).Case("max", Max)
        .Case("and", And).Case("or", Or).Case("xor", Xor).Default(std::nullopt);
    // clang-format on
    if (operation) return *operation;
  }
  op.refuse();
}

// The mask is the last operand of each.
Values emitWarpOperation(PtxOperation& op) {
  Emitter& ir = op.ir;
  if (!op.has("sync") || (!op.types().empty() && op.type().isFloat())) op.refuse();
  Value* zero = ir.getInt32(0);
  Value* value = zero;
  if (op.sourceCount() > 1) {
    const PtxType type = op.is("vote") ? kPred : op.type();
    value = ir.CreateIntCast(op.source(0, type), ir.getInt64Ty(), type.isSigned());
  }
  const bool shuffles = op.is("shfl");
  const std::string what = op.is("bar") ? "__syncwarp" : "warp " + op.opcode().str();
  return unpack(
      ir, ir.callScheduler(builtin::warp, operationOf(op), op.source(op.sourceCount() - 1, kB32),
                           value, shuffles ? op.source(1) : zero, shuffles ? op.source(2) : zero,
                           ir.place(what)));
}

Values emitBarrier(PtxOperation& op) {
  Emitter& ir = op.ir;
  if (op.has("cluster")) {
    ir.callScheduler(op.has("wait") ? builtin::waitForCluster : builtin::arriveInCluster);
    return {};
  }
  const bool reduces = op.has("red");
  Value* index = op.source(0, kB32);
  Value* threads = op.sourceCount() > (reduces ? 2 : 1) ? op.source(1, kB32) : ir.getInt32(0);
  if (op.has("arrive")) {
    ir.callScheduler(builtin::arrive, index, threads);
    return {};
  }
  Value* vote = reduces ? op.source(op.sourceCount() - 1, kPred) : ir.getFalse();
  const Values result =
      unpack(ir, ir.callScheduler(builtin::barrier, index, threads, vote, ir.place("barrier")));
  if (op.has("and")) return {result[1]};
  return {op.has("or") ? ir.CreateIsNotNull(result[0]) : result[0]};
}

Value* readDim3(Emitter& ir, size_t offsetBytes, unsigned axis) {
  return ir.readRegister(offsetBytes + axis * sizeof(uint32_t), ir.getInt32Ty());
}

Value* threadNumber(Emitter& ir) {
  Value* number = readDim3(ir, offsetof(Registers, thread), 2);
  for (const unsigned axis : {1U, 0U}) {
    number = ir.CreateAdd(ir.CreateMul(number, readDim3(ir, offsetof(Registers, blockDim), axis)),
                          readDim3(ir, offsetof(Registers, thread), axis));
  }
  return number;
}

Value* emitCoordinate(Emitter& ir, StringRef name, unsigned axis) {
  if (name == "tid") return readDim3(ir, offsetof(Registers, thread), axis);
  if (name == "ntid") return readDim3(ir, offsetof(Registers, blockDim), axis);
  const bool counts = name == "nctaid" || name == "nclusterid";
  Value* blocks =
      readDim3(ir, counts ? offsetof(Registers, gridDim) : offsetof(Registers, block), axis);
  if (name == "ctaid" || name == "nctaid") return blocks;
  Value* size = readDim3(ir, offsetof(Registers, clusterDim), axis);
  if (name == "clusterid" || name == "nclusterid") return ir.CreateUDiv(blocks, size);
  if (name == "cluster_ctaid") return ir.CreateURem(blocks, size);
  return name == "cluster_nctaid" ? size : nullptr;
}

Value* emitLaneRegister(Emitter& ir, StringRef name) {
  Value* lane = ir.CreateAnd(threadNumber(ir), kWarpLanes - 1);
  if (name == "laneid") return lane;
  Value* own = ir.CreateShl(ir.getInt32(1), lane);
  Value* below = ir.CreateSub(own, ir.getInt32(1));
  if (name.ends_with("eq")) return own;
  if (name.ends_with("lt")) return below;
  if (name.ends_with("ge")) return ir.CreateNot(below);
  Value* upToOwn = ir.CreateOr(below, own);
  return name.ends_with("le") ? upToOwn : ir.CreateNot(upToOwn);
}

Value* emitScalarRegister(Emitter& ir, StringRef name) {
  const auto read = [&](size_t offsetBytes, unsigned bits) {
    return ir.readRegister(offsetBytes, ir.getIntNTy(bits));
  };
  if (name.starts_with("lane")) return emitLaneRegister(ir, name);
  if (name == "warpid") return ir.CreateUDiv(threadNumber(ir), ir.getInt32(kWarpLanes));
  if (name == "warpsize") return ir.getInt32(kWarpLanes);
  if (name == "nwarpid") return ir.getInt32(64);
  if (name == "nsmid") return ir.getInt32(kMultiprocessors);
  if (name == "smid") {
    return ir.CreateURem(readDim3(ir, offsetof(Registers, block), 0),
                         ir.getInt32(kMultiprocessors));
  }
  if (name == "cluster_ctarank") return read(offsetof(Registers, clusterRank), 32);
  if (name == "is_explicit_cluster") return read(offsetof(Registers, isExplicitCluster), 64);
  if (name == "cluster_nctarank") {
    const auto size = [&](unsigned axis) {
      return readDim3(ir, offsetof(Registers, clusterDim), axis);
    };
    return ir.CreateMul(ir.CreateMul(size(0), size(1)), size(2));
  }
  // The clock runs at 1 GHz.
  if (name.starts_with("clock") || name.starts_with("globaltimer")) {
    // Threads that wait for the clock must do so side by side, and not one after another.
    if (!isSanitizersOwn(*ir.GetInsertBlock()->getParent())) ir.callScheduler(builtin::poll);
    Value* now = ir.call(builtin::nanoseconds);
    return name.ends_with("hi") ? ir.CreateLShr(now, 32) : now;
  }
  if (name == "gridid") return read(offsetof(Registers, gridId), 64);
  if (name == "envreg1" || name == "envreg2") {
    return extractLane(ir, read(offsetof(Registers, gridWorkspace), 64), name == "envreg1", 32);
  }
  if (name == "dynamic_smem_size") return read(offsetof(Registers, dynamicSharedBytes), 32);
  if (name == "total_smem_size") return read(offsetof(Registers, totalSharedBytes), 32);
  if (name == "reserved_smem_offset_1") return read(offsetof(Registers, sharedBase), 64);
  return nullptr;
}

}  // namespace

Value* emitSpecialRegister(Emitter& ir, StringRef name) {
  const auto [stem, suffix] = name.rsplit('.');
  const size_t axis = suffix.size() == 1 ? StringRef("xyz").find(suffix) : StringRef::npos;
  // An intrinsic's name has dots where the register's has underscores.
  std::string plain(axis != StringRef::npos ? stem : name);
  std::replace(plain.begin(), plain.end(), '.', '_');
  Value* value =
      axis != StringRef::npos ? emitCoordinate(ir, plain, axis) : emitScalarRegister(ir, plain);
  if (value == nullptr) throw Unsupported("code that reads %" + name.str());
  return value;
}

std::optional<Values> emitSynchronization(PtxOperation& op) {
  Emitter& ir = op.ir;
  if (is_contained({"shfl", "vote", "match", "redux", "elect"}, op.opcode()) || op.has("warp")) {
    return emitWarpOperation(op);
  }
  if (op.is("bar") || op.is("barrier")) return emitBarrier(op);
  if (op.is("activemask")) return Values{ir.callScheduler(builtin::activeMask, ir.place(""))};

  if (op.is("membar") || op.is("fence")) {
    ir.CreateFence(AtomicOrdering::SequentiallyConsistent,
                   op.has("cta") ? SyncScope::SingleThread : SyncScope::System);
  } else if (op.is("nanosleep")) {
    ir.callScheduler(builtin::yield);
  } else if (op.is("exit")) {
    ir.call(builtin::exitThread);
  } else if (op.is("trap")) {
    ir.call(builtin::trap);
  } else if (!is_contained({"brkpt", "pmevent", "griddepcontrol", "setmaxnreg"}, op.opcode())) {
    return std::nullopt;
  }
  return Values{};
}

}  // namespace cudamem::cpu
