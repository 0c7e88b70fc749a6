#include "bounds/fault_notes.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/ValueHandle.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <array>
#include <map>

#include "abi/checks.h"
#include "analysis/endless_loops.h"
#include "bounds/device_library.h"
#include "bounds/traps.h"
#include "bounds/warpgroups.h"
#include "ir/branches.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr char kPlaceholder[] = "__cudamem_note";
constexpr unsigned kNotesPerMask = 32;
// Each mask is a register for as long as the kernel runs. Further checks record at once.
constexpr unsigned kMaxNotes = 4 * kNotesPerMask;
// How long a thread that has faulted may stay in loops that its faults could have made endless.
constexpr uint32_t kMaxIterations = 1U << 20;

// The placeholder's operands after `holds`.
enum Part : uint8_t {
  kSite,
  kTraits,
  kVariable,
  kContext,
  kExtent,
  kBase,
  kSize,
  kStart,
  kIndex,
  kIsUnsigned,
  kScale,
  kConstant,
  kParts
};
using Parts = std::array<Value*, kParts>;

Parts partsOf(const CallInst& placeholder) {
  Parts parts{};
  std::copy_n(placeholder.arg_begin() + 1, parts.size(), parts.begin());
  return parts;
}

void emitReport(IRBuilderBase& builder, const Parts& parts, Value* repeats) {
  Type* longWord = builder.getInt64Ty();
  Value* index = builder.CreateIntCast(parts[kIndex], longWord,
                                       cast<Constant>(parts[kIsUnsigned])->isNullValue());
  Value* offset = builder.CreateAdd(builder.CreateMul(index, parts[kScale]),
                                    builder.CreateSExt(parts[kConstant], longWord));
  Value* address =
      builder.CreateAdd(builder.CreateBitOrPointerCast(parts[kStart], longWord), offset);
  callLibrary(builder, LibraryFunction::Report,
              {parts[kSite], parts[kTraits], parts[kVariable], repeats, parts[kContext], address,
               parts[kExtent], parts[kBase], parts[kSize]});
}

class Expander {
 public:
  explicit Expander(Function& kernel) : kernel_(kernel), builder_(kernel.getContext()) {}

  void run(ArrayRef<CallInst*> placeholders) {
    const SmallVector<std::optional<unsigned>> numbers =
        to_vector(map_range(placeholders, [this](CallInst* call) { return numberOf(*call); }));
    // A test that can never hold leaves code that threadEnds removes.
    const auto headers = to_vector_of<WeakVH>(loopsThatFaultsMayKeepGoing(kernel_));
    makeVariables();
    for (auto [placeholder, number] : zip_equal(placeholders, numbers))
      expand(*placeholder, number);

    const SmallVector<Instruction*> ends = threadEnds();
    makeDrain();
    for (Instruction* end : ends) drainBefore(*end);
    for (Value* header : headers) {
      if (header != nullptr) watch(*cast<BasicBlock>(header));
    }

    DominatorTree tree(kernel_);
    PromoteMemToReg(variables_, tree);
    // Paths on which nothing can have been noted need no test.
    for (BranchInst* branch : tests_) {
      Value* known = simplifyInstruction(cast<Instruction>(branch->getCondition()),
                                         SimplifyQuery(kernel_.getDataLayout()));
      if (known == nullptr) continue;
      branch->setCondition(known);
      ConstantFoldTerminator(branch->getParent());
    }
    removeUnreachableBlocks(kernel_);
  }

 private:
  // Copies of an access share a note. A part that may differ between them is null, and is kept in
  // the log, from word `firstWord` on.
  struct Note {
    Parts fixed;
    std::array<Type*, kParts> types;
    unsigned firstWord = 0;
  };

  std::optional<unsigned> numberOf(const CallInst& placeholder) {
    Note note{.fixed = partsOf(placeholder)};
    for (unsigned part = 0; part < kParts; ++part) {
      note.types[part] = note.fixed[part]->getType();
      const auto* instruction = dyn_cast<Instruction>(note.fixed[part]);
      if (part == kIndex || (instruction != nullptr && !isPrologue(*instruction))) {
        note.fixed[part] = nullptr;
      }
    }
    Parts key = note.fixed;
    key[kIndex] = Constant::getNullValue(note.types[kIndex]);
    key[kConstant] = nullptr;
    if (const auto known = numbers_.find(key); known != numbers_.end()) {
      Value*& constant = notes_[known->second].fixed[kConstant];
      if (constant != note.fixed[kConstant]) constant = nullptr;
      return known->second;
    }
    if (notes_.size() == kMaxNotes) return std::nullopt;
    notes_.push_back(note);
    return numbers_[key] = notes_.size() - 1;
  }

  // Whether it runs before anything that could lead to the drain.
  bool isPrologue(const Instruction& instruction) {
    if (prologueEnd_ == nullptr) {
      prologueEnd_ = &*find_if(kernel_.getEntryBlock(), [](const Instruction& candidate) {
        return candidate.isTerminator() || candidate.mayHaveSideEffects();
      });
    }
    return instruction.getParent()->isEntryBlock() && instruction.comesBefore(prologueEnd_);
  }

  void makeVariables() {
    unsigned words = 0;
    for (Note& note : notes_)
      note.firstWord = std::exchange(words, words + count(note.fixed, nullptr));
    builder_.SetInsertPoint(&kernel_.getEntryBlock().front());
    log_ = builder_.CreateAlloca(ArrayType::get(builder_.getInt64Ty(), words));
    for (unsigned n = 0; n < 2 + divideCeil(notes_.size(), kNotesPerMask); ++n) {
      variables_.push_back(builder_.CreateAlloca(builder_.getInt32Ty()));
    }
    builder_.SetInsertPoint(kernel_.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    for (AllocaInst* variable : variables_) builder_.CreateStore(builder_.getInt32(0), variable);
  }

  [[nodiscard]] AllocaInst* faults() const { return variables_[0]; }
  [[nodiscard]] AllocaInst* iterations() const { return variables_[1]; }
  [[nodiscard]] ArrayRef<AllocaInst*> masks() const { return ArrayRef(variables_).drop_front(2); }
  Value* load(AllocaInst* variable) { return builder_.CreateLoad(builder_.getInt32Ty(), variable); }
  Value* bitOf(unsigned number) { return builder_.getInt32(1U << number % kNotesPerMask); }

  void expand(CallInst& placeholder, std::optional<unsigned> number) {
    builder_.SetInsertPoint(&placeholder);
    builder_.SetInsertPoint(
        unlikelyIf(builder_.CreateNot(placeholder.getArgOperand(0)), &placeholder));
    const Parts parts = partsOf(placeholder);
    placeholder.eraseFromParent();
    if (!number) {
      emitReport(builder_, parts, builder_.getInt32(1));
      return;
    }
    unsigned word = notes_[*number].firstWord;
    for (auto [fixed, value] : zip_equal(notes_[*number].fixed, parts)) {
      if (fixed != nullptr) continue;
      builder_.CreateStore(value, builder_.CreateConstGEP1_32(builder_.getInt64Ty(), log_, word++));
    }
    AllocaInst* mask = masks()[*number / kNotesPerMask];
    builder_.CreateStore(builder_.CreateOr(load(mask), bitOf(*number)), mask);
    builder_.CreateStore(builder_.CreateAdd(load(faults()), builder_.getInt32(1)), faults());
  }

  // Each way out gets a return of its own: a thread that waited for others at a common one would
  // keep them waiting at a barrier.
  SmallVector<Instruction*> threadEnds() {
    for (BasicBlock& block : make_early_inc_range(kernel_)) {
      auto* exit = dyn_cast<ReturnInst>(&*find_if_not(block, IsaPred<LifetimeIntrinsic>));
      if (exit == nullptr || !block.hasNPredecessorsOrMore(2)) continue;
      for (BasicBlock* from : to_vector(predecessors(&block))) {
        if (!is_contained(successors(from), &block)) continue;
        BasicBlock* own =
            BasicBlock::Create(kernel_.getContext(), "cudamem.exit", &kernel_, &block);
        exit->clone()->insertInto(own, own->end());
        from->getTerminator()->replaceSuccessorWith(&block, own);
      }
    }
    removeUnreachableBlocks(kernel_);
    SmallVector<Instruction*> ends;
    for (BasicBlock& block : kernel_) {
      const auto end = find_if(block, [](const Instruction& instruction) {
        return isa<ReturnInst>(instruction) || beginsAbnormalEnd(instruction);
      });
      if (end != block.end()) ends.push_back(&*end);
    }
    return ends;
  }

  void makeDrain() {
    drain_ = BasicBlock::Create(kernel_.getContext(), "cudamem.drain", &kernel_);
    builder_.SetInsertPoint(drain_);
    builder_.SetCurrentDebugLocation({});
    whereNext_ = builder_.CreatePHI(builder_.getInt32Ty(), 0);
    BasicBlock* exit = BasicBlock::Create(kernel_.getContext(), "cudamem.exit", &kernel_);
    ReturnInst::Create(kernel_.getContext(), exit);
    next_ = builder_.CreateSwitch(whereNext_, exit);
    builder_.SetInsertPoint(next_);

    // The thread's faults are shared equally among its sites.
    Value* sites = builder_.getInt32(0);
    for (AllocaInst* mask : masks()) {
      sites =
          builder_.CreateAdd(builder_.CreateUnaryIntrinsic(Intrinsic::ctpop, load(mask)), sites);
    }
    Value* repeats =
        builder_.CreateBinaryIntrinsic(Intrinsic::umin, builder_.CreateUDiv(load(faults()), sites),
                                       builder_.getInt32(abi::kThreadStopped - 1));
    Value* wasStopped =
        builder_.CreateICmpUGT(load(iterations()), builder_.getInt32(kMaxIterations));
    repeats = builder_.CreateOr(
        repeats, builder_.CreateSelect(wasStopped, builder_.getInt32(abi::kThreadStopped),
                                       builder_.getInt32(0)));
    // An offset that is zero, but not so that an optimiser can see it, keeps the log in memory.
    Value* one = builder_.getInt64(1);
    Value* zero = builder_.CreateSub(
        one, builder_.CreateBinaryIntrinsic(Intrinsic::umin, notes_[0].fixed[kContext], one));
    Value* log = builder_.CreateGEP(builder_.getInt64Ty(), log_, zero);
    for (const auto& [number, note] : enumerate(notes_)) {
      builder_.SetInsertPoint(next_);
      Value* bit = builder_.CreateAnd(load(masks()[number / kNotesPerMask]), bitOf(number));
      builder_.SetInsertPoint(unlikelyIf(builder_.CreateIsNotNull(bit), next_));
      Parts parts = note.fixed;
      unsigned word = note.firstWord;
      for (auto [value, type] : zip_equal(parts, note.types)) {
        if (value != nullptr) continue;
        value = builder_.CreateLoad(
            type, builder_.CreateConstGEP1_32(builder_.getInt64Ty(), log, word++));
      }
      emitReport(builder_, parts, repeats);
    }
  }

  Value* hasFaulted() {
    Value* any = load(masks()[0]);
    for (AllocaInst* mask : masks().drop_front()) any = builder_.CreateOr(any, load(mask));
    return builder_.CreateIsNotNull(any);
  }

  // Returns the block that goes on if `condition` does not hold.
  BasicBlock* drainIf(Value* condition, Instruction& point, uint32_t whereNext) {
    BasicBlock* head = point.getParent();
    BasicBlock* rest = head->splitBasicBlock(&point);
    BranchInst* branch = BranchInst::Create(drain_, rest, condition);
    branch->setMetadata(LLVMContext::MD_prof,
                        MDBuilder(kernel_.getContext()).createUnlikelyBranchWeights());
    ReplaceInstWithInst(head->getTerminator(), branch);
    whereNext_->addIncoming(builder_.getInt32(whereNext), head);
    return rest;
  }

  void drainBefore(Instruction& end) {
    const bool returns = isa<ReturnInst>(end);
    const uint32_t whereNext = returns ? 0 : next_->getNumCases() + 1;
    BasicBlock* head = end.getParent();
    builder_.SetInsertPoint(&end);
    BasicBlock* rest = drainIf(hasFaulted(), end, whereNext);
    tests_.push_back(cast<BranchInst>(head->getTerminator()));
    if (!returns) next_->addCase(builder_.getInt32(whereNext), rest);
  }

  void watch(BasicBlock& header) {
    builder_.SetInsertPoint(header.getFirstInsertionPt());
    Instruction* rest = unlikelyIf(hasFaulted(), &*builder_.GetInsertPoint());
    tests_.push_back(cast<BranchInst>(header.getTerminator()));
    builder_.SetInsertPoint(rest);
    Value* count = builder_.CreateAdd(load(iterations()), builder_.getInt32(1));
    builder_.CreateStore(count, iterations());
    BasicBlock* head = rest->getParent();
    drainIf(builder_.CreateICmpUGT(count, builder_.getInt32(kMaxIterations)), *rest, 0);
    if (!multiplies_) return;
    builder_.SetInsertPoint(SplitEdge(head, drain_)->getTerminator());
    waitForMultiplies(builder_);
  }

  Function& kernel_;
  IRBuilder<> builder_;
  bool multiplies_ = multipliesAsynchronously(kernel_);
  SmallVector<Note, 0> notes_;
  std::map<Parts, unsigned> numbers_;
  const Instruction* prologueEnd_ = nullptr;
  AllocaInst* log_ = nullptr;
  SmallVector<AllocaInst*> variables_;
  SmallVector<BranchInst*> tests_;
  BasicBlock* drain_ = nullptr;
  PHINode* whereNext_ = nullptr;
  SwitchInst* next_ = nullptr;
};

}  // namespace

void emitNote(IRBuilderBase& builder, const FaultNote& note) {
  const std::array<Value*, 1 + kParts> arguments{note.holds,
                                                 note.site,
                                                 note.traits,
                                                 note.variable,
                                                 note.launchTag,
                                                 note.sizeBytes,
                                                 note.base,
                                                 note.size,
                                                 note.start,
                                                 note.index,
                                                 builder.getInt1(note.isUnsigned),
                                                 builder.getInt64(note.scale),
                                                 builder.getInt32(note.constant)};
  const FunctionCallee placeholder = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
      kPlaceholder, FunctionType::get(builder.getVoidTy(), /*isVarArg=*/true));
  builder.CreateCall(placeholder, arguments)->setOnlyAccessesInaccessibleMemory();
}

void expandNotes(Function& kernel) {
  Function* placeholder = kernel.getParent()->getFunction(kPlaceholder);
  if (placeholder == nullptr) return;
  SmallVector<CallInst*> calls;
  for (BasicBlock* block : ReversePostOrderTraversal(&kernel)) {
    for (Instruction& instruction : *block) {
      auto* call = dyn_cast<CallInst>(&instruction);
      if (call != nullptr && call->getCalledFunction() == placeholder) calls.push_back(call);
    }
  }
  if (!calls.empty()) Expander(kernel).run(calls);
  placeholder->eraseFromParent();
}

}  // namespace cudamem::pass
