// Loads, stores, atomics and copies. Every state space is a range of the host's addresses, so
// converting between them changes nothing. The pass may not have understood an instruction, so
// each access here but `ld` is guarded.
#include <llvm/ADT/StringSwitch.h>

#include "cpu/jit/ptx_operation.h"
#include "cpu/machine/builtins.h"
#include "cpu/machine/machine.h"

using namespace llvm;

namespace cudamem::cpu {
namespace {

constexpr auto kOrdered = AtomicOrdering::SequentiallyConsistent;

Value* guarded(PtxOperation& op, size_t source, Value* sizeBytes) {
  Value* address = op.source(source, kB64);
  op.ir.call(builtin::guard, address, sizeBytes);
  return op.ir.CreateIntToPtr(address, op.ir.getPtrTy());
}

struct Elements {
  IntegerType* type;
  unsigned count;
  Value* address;
};

Elements elementsOf(PtxOperation& op) {
  if (op.has("param") || op.has("async")) op.refuse();
  const unsigned bits = op.type().bits * op.type().lanes;
  const unsigned count = op.has("v8") ? 8 : op.has("v4") ? 4 : op.has("v2") ? 2 : 1;
  // A load harms nothing, and the device library's are from memory that the program cannot reach.
  Value* address = op.is("ld") ? op.ir.CreateIntToPtr(op.source(0, kB64), op.ir.getPtrTy())
                               : guarded(op, 0, op.ir.getInt64(bits / 8 * count));
  return {op.ir.getIntNTy(bits), count, address};
}

// Other blocks may rely on such an access being made, and made in one piece.
bool isStrong(const PtxOperation& op) {
  return any_of(std::array{"volatile", "relaxed", "acquire", "release", "mmio", "cv", "cg"},
                [&](StringRef modifier) { return op.has(modifier); });
}

// A vector of 16 bytes is one instruction on the hosts that we run on.
Type* wholeTypeOf(const Elements& elements) {
  const unsigned bits = elements.type->getBitWidth() * elements.count;
  LLVMContext& context = elements.type->getContext();
  if (bits <= 64) return Type::getIntNTy(context, bits);
  return FixedVectorType::get(Type::getInt64Ty(context), bits / 64);
}

Values emitLoad(PtxOperation& op) {
  Emitter& ir = op.ir;
  if (isStrong(op)) ir.callScheduler(op.has("volatile") ? builtin::yield : builtin::poll);
  const Elements elements = elementsOf(op);
  Value* whole =
      ir.CreateAlignedLoad(wholeTypeOf(elements), elements.address, Align(1), isStrong(op));
  if (isStrong(op)) ir.CreateFence(AtomicOrdering::Acquire);
  whole = ir.castBits(whole, ir.getIntNTy(elements.type->getBitWidth() * elements.count));
  Values values;
  for (unsigned index = 0; index < elements.count; ++index) {
    values.push_back(extractLane(ir, whole, index, elements.type->getBitWidth()));
  }
  return values;
}

Values emitStore(PtxOperation& op) {
  Emitter& ir = op.ir;
  if (op.has("bulk")) op.refuse();
  if (op.has("volatile")) ir.callScheduler(builtin::yield);
  const Elements elements = elementsOf(op);
  Values values;
  for (unsigned index = 0; index < elements.count; ++index) values.push_back(op.source(1 + index));
  if (isStrong(op)) ir.CreateFence(AtomicOrdering::Release);
  ir.CreateAlignedStore(ir.castBits(packLanes(ir, values), wholeTypeOf(elements)), elements.address,
                        Align(1), isStrong(op));
  return {};
}

AtomicRMWInst::BinOp atomicOperationOf(const PtxOperation& op) {
  const bool isSigned = op.type().isSigned();
  for (const StringRef modifier : op.modifiers()) {
    const auto operation = StringSwitch<AtomicRMWInst::BinOp>(modifier)
                               .Case("exch", AtomicRMWInst::Xchg)
                               .Case("add", AtomicRMWInst::Add)
                               .Case("and", AtomicRMWInst::And)
                               .Case("or", AtomicRMWInst::Or)
                               .Case("xor", AtomicRMWInst::Xor)
                               .Case("min", isSigned ? AtomicRMWInst::Min : AtomicRMWInst::UMin)
                               .Case("max", isSigned ? AtomicRMWInst::Max : AtomicRMWInst::UMax)
                               .Case("inc", AtomicRMWInst::UIncWrap)
                               .Case("dec", AtomicRMWInst::UDecWrap)
                               .Default(AtomicRMWInst::BAD_BINOP);
    if (operation != AtomicRMWInst::BAD_BINOP) return operation;
  }
  op.refuse();
}

// A loop around compare-and-swap, with the arithmetic of the instruction of the same name.
Value* emitFloatAtomic(PtxOperation& op, Value* address, IntegerType* bits, Value* operand) {
  Emitter& ir = op.ir;
  const PtxType type = op.type();
  const std::string mnemonic = (Twine(op.has("min")   ? "min."
                                      : op.has("max") ? "max."
                                                      : "add.") +
                                (type.kind == PtxType::Kind::BFloat ? "bf" : "f") +
                                Twine(type.bits) + (type.lanes == 2 ? "x2" : ""))
                                   .str();
  BasicBlock* loop = ir.GetInsertBlock()->splitBasicBlock(ir.GetInsertPoint());
  BasicBlock* done = loop->splitBasicBlock(loop->begin());
  loop->getTerminator()->eraseFromParent();
  ir.SetInsertPoint(loop);
  LoadInst* old = ir.CreateLoad(bits, address);
  old->setAtomic(AtomicOrdering::Monotonic);
  Value* updated = PtxOperation(ir, mnemonic, {old, operand}, 1).emit().front();
  Value* swap =
      ir.CreateAtomicCmpXchg(address, old, ir.castBits(updated, bits), {}, kOrdered, kOrdered);
  ir.CreateCondBr(ir.CreateExtractValue(swap, 1), done, loop);
  ir.SetInsertPoint(done->begin());
  return old;
}

Values emitAtomic(PtxOperation& op) {
  Emitter& ir = op.ir;
  if (op.type().bits > 64) op.refuse();
  if (op.is("atom")) ir.callScheduler(builtin::poll);
  const Elements elements = elementsOf(op);
  const auto operand = [&](size_t index) { return ir.castBits(op.source(index), elements.type); };
  if (op.has("cas")) {
    return {ir.CreateExtractValue(
        ir.CreateAtomicCmpXchg(elements.address, operand(1), operand(2), {}, kOrdered, kOrdered),
        0)};
  }
  Values old;
  for (unsigned index = 0; index < elements.count; ++index) {
    Value* address = ir.CreateConstGEP1_32(elements.type, elements.address, index);
    old.push_back(
        op.type().isFloat() && !op.has("exch")
            ? emitFloatAtomic(op, address, elements.type, operand(1 + index))
            : ir.CreateAtomicRMW(atomicOperationOf(op), address, operand(1 + index), {}, kOrdered));
  }
  return old;
}

// Asynchronous copies finish at once, so there is nothing to wait for.
Values emitCopy(PtxOperation& op) {
  Emitter& ir = op.ir;
  if (op.has("tensor") || op.has("reduce") || op.has("multicast") || op.has("cp_mask")) op.refuse();
  if (op.has("commit_group") || op.has("wait_group") || op.has("wait_all") || op.has("prefetch")) {
    return {};
  }
  if (op.has("arrive")) {
    if (op.has("noinc")) ir.call(builtin::mbarrierUpdate, guarded(op, 0, ir.getInt64(8)), 1, 0, 0);
    return {};
  }
  Value* sizeBytes = op.source(2, kB32);
  Value* readBytes = sizeBytes;
  if (!op.has("bulk") && op.sourceCount() > (op.has("L2::cache_hint") ? 4 : 3)) {
    readBytes = op.isPredicate(3)
                    ? ir.CreateSelect(op.source(3, kPred), ir.getInt32(0), sizeBytes)
                    : ir.CreateBinaryIntrinsic(Intrinsic::umin, op.source(3, kB32), sizeBytes);
  }
  Value* to = guarded(op, 0, sizeBytes);
  ir.CreateMemMove(to, {}, guarded(op, 1, readBytes), {}, readBytes);
  ir.CreateMemSet(ir.CreatePtrAdd(to, readBytes), ir.getInt8(0), ir.CreateSub(sizeBytes, readBytes),
                  {});
  if (op.has("mbarrier")) {
    ir.call(builtin::mbarrierUpdate, guarded(op, 3, ir.getInt64(8)), 0, 0, ir.CreateNeg(sizeBytes));
  }
  return {};
}

Values emitMbarrier(PtxOperation& op) {
  Emitter& ir = op.ir;
  if (op.has("pending_count")) op.refuse();
  Value* object = guarded(op, 0, ir.getInt64(8));
  Value* operand = op.sourceCount() > 1 ? op.source(1, kB32) : ir.getInt32(1);
  if (op.has("inval")) return {};
  if (op.has("init")) return {ir.call(builtin::mbarrierInit, object, operand)};
  if (op.has("test_wait") || op.has("try_wait")) {
    return {ir.CreateIsNotNull(ir.callScheduler(builtin::mbarrierTest, object, operand))};
  }
  if (op.has("complete_tx")) {
    return {ir.call(builtin::mbarrierUpdate, object, 0, 0, ir.CreateNeg(operand))};
  }
  const bool arrives = op.has("arrive") || op.has("arrive_drop");
  Value* zero = ir.getInt32(0);
  Value* arrivals = op.has("expect_tx") ? ir.getInt32(arrives ? 1 : 0) : operand;
  return {ir.call(builtin::mbarrierUpdate, object, arrivals,
                  op.has("arrive_drop") ? arrivals : zero, op.has("expect_tx") ? operand : zero)};
}

Value* emitIsInSpace(PtxOperation& op) {
  Emitter& ir = op.ir;
  const auto isIn = [&](const RangeAllocator& range) {
    return ir.CreateICmpULT(ir.CreateSub(op.source(0, kB64), ir.getInt64(range.begin())),
                            ir.getInt64(range.sizeBytes()));
  };
  Memory& memory = machine().memory;
  if (op.has("shared")) return isIn(memory.shared());
  if (op.has("local")) return isIn(memory.local());
  if (op.has("global"))
    return ir.CreateNot(ir.CreateOr(isIn(memory.shared()), isIn(memory.local())));
  return ir.getFalse();  // Constants and parameters pass for global and local memory.
}

// `mapa` and `getctarank`.
Value* emitClusterAddress(PtxOperation& op) {
  Emitter& ir = op.ir;
  Value* base = ir.readRegister(offsetof(Registers, clusterBase), ir.getInt64Ty());
  Value* offset = ir.CreateSub(op.source(0, kB64), base);
  Value* window = ir.getInt64(kSharedWindowBytes);
  if (op.is("getctarank")) return ir.CreateTrunc(ir.CreateUDiv(offset, window), ir.getInt32Ty());
  Value* start = ir.CreateMul(ir.CreateZExt(op.source(1, kB32), ir.getInt64Ty()), window);
  return ir.CreateAdd(ir.CreateAdd(base, start), ir.CreateURem(offset, window));
}

}  // namespace

std::optional<Values> emitMemoryAccess(PtxOperation& op) {
  if (op.is("ld") || op.is("ldu")) return emitLoad(op);
  if (op.is("st")) return emitStore(op);
  if (op.is("atom") || op.is("red")) return emitAtomic(op);
  if (op.is("cp")) return emitCopy(op);
  if (op.is("mbarrier")) return emitMbarrier(op);
  if (op.is("isspacep")) return Values{emitIsInSpace(op)};
  if (op.is("mapa") || op.is("getctarank")) return Values{emitClusterAddress(op)};
  if (op.is("cvta")) return Values{op.source(0)};
  if (op.is("createpolicy")) return Values{op.ir.getInt64(0)};
  if (op.is("prefetch") || op.is("prefetchu") || op.is("applypriority") || op.is("discard")) {
    return Values{};
  }
  return std::nullopt;
}

}  // namespace cudamem::cpu
