#include "lift/incidental_reads.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include "analysis/accesses.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr unsigned kMostSteps = 4;

// Whether the value only goes into stores that `accepts`, through instructions that `passes`.
bool isOnlyStored(const Value& value, function_ref<bool(const User&)> passes,
                  function_ref<bool(const StoreInst&)> accepts, unsigned steps = kMostSteps) {
  return all_of(value.users(), [&](const User* user) {
    if (const auto* store = dyn_cast<StoreInst>(user)) return accepts(*store);
    return steps != 0 && passes(*user) && isOnlyStored(*user, passes, accepts, steps - 1);
  });
}

bool keepsBits(const User& user) {
  return isa<TruncInst, ZExtInst, ExtractElementInst, InsertElementInst>(user);
}

bool isOnlyCopied(const LoadInst& load) {
  return isOnlyStored(load, keepsBits, [](const StoreInst&) { return true; });
}

std::pair<const Value*, int64_t> baseAndOffset(const Value* pointer, const DataLayout& layout) {
  int64_t offset = 0;
  const Value* base = GetPointerBaseWithConstantOffset(pointer, offset, layout);
  return {base, offset};
}

bool isOnlyMerged(const LoadInst& load) {
  const DataLayout& layout = load.getDataLayout();
  return isOnlyStored(
      load,
      [](const User& user) {
        return keepsBits(user) || cast<Instruction>(user).isBitwiseLogicOp();
      },
      [&](const StoreInst& store) {
        return baseAndOffset(store.getPointerOperand(), layout) ==
               baseAndOffset(load.getPointerOperand(), layout);
      });
}

void markPartsOfCopies(BasicBlock& block) {
  DenseMap<const Value*, SmallVector<LoadInst*>> partsByBase;
  for (Instruction& instruction : block) {
    auto* load = dyn_cast<LoadInst>(&instruction);
    if (load != nullptr && isOnlyCopied(*load)) {
      partsByBase[baseAndOffset(load->getPointerOperand(), block.getDataLayout()).first].push_back(
          load);
    }
  }
  for (const auto& [base, parts] : partsByBase) {
    if (parts.size() == 1) continue;
    for (LoadInst* part : parts) allowUnwrittenBytes(*part);
  }
}

// Shared accesses are carried. An unrolled loop copies from one base too, but not from neighbours.
void markPartsOfSharedCopies(BasicBlock& block) {
  const auto isStore = [](User* user) {
    const Accesses accesses = accessesOf(*cast<Instruction>(user));
    return accesses.list.size() == 1 && accesses.list[0].kind == abi::AccessKind::Write;
  };
  const auto isStored = [&](User* user) {
    return keepsBits(*user) || isa<ExtractValueInst>(user) ? all_of(user->users(), isStore)
                                                           : isStore(user);
  };
  DenseMap<std::pair<const Value*, int64_t>, Instruction*> partsByStart;
  SmallVector<Access, 0> parts;
  for (Instruction& instruction : block) {
    const std::optional<Access> read = loadOf(instruction);
    if (!read || read->space != abi::Space::Shared || !read->constantSize() ||
        !all_of(instruction.users(), isStored))
      continue;
    partsByStart[{read->address(), read->offsetBytes}] = &instruction;
    parts.push_back(*read);
  }
  for (const Access& part : parts) {
    const int64_t end = part.offsetBytes + static_cast<int64_t>(*part.constantSize());
    if (Instruction* next = partsByStart.lookup({part.address(), end})) {
      allowUnwrittenBytes(*part.instruction);
      allowUnwrittenBytes(*next);
    }
  }
}

// Then its place is a line of the PTX, which has no column.
bool lacksLine(const Instruction& instruction) {
  const DILocation* location = instruction.getDebugLoc();
  return location == nullptr || location->getColumn() == 0;
}

}  // namespace

void markIncidentalReads(Function& function) {
  const StringRef name = function.getName();
  const bool isLibrarys = name.starts_with("_ZN3cub") || name.starts_with("_ZN6thrust");
  for (Instruction& instruction : instructions(function)) {
    const auto* load = dyn_cast<LoadInst>(&instruction);
    if ((load != nullptr && isOnlyMerged(*load)) ||
        (isLibrarys && mayAccessMemory(instruction) && lacksLine(instruction))) {
      allowUnwrittenBytes(instruction);
    }
  }
  for (BasicBlock& block : function) {
    markPartsOfCopies(block);
    markPartsOfSharedCopies(block);
  }
}

}  // namespace cudamem::pass
