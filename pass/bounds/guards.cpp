#include "bounds/guards.h"

#include <llvm/ADT/Statistic.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "bounds/fused_multiplies.h"
#include "bounds/giant_functions.h"
#include "bounds/guard_plan.h"
#include "bounds/range_tests.h"
#include "ir/branches.h"

#define DEBUG_TYPE "cudamem"

using namespace llvm;

namespace cudamem::pass {
namespace {

ALWAYS_ENABLED_STATISTIC(branches, "Accesses guarded by a branch of their own");
ALWAYS_ENABLED_STATISTIC(regions, "Regions guarded by one test");
ALWAYS_ENABLED_STATISTIC(predicated, "Accesses guarded without a branch");
ALWAYS_ENABLED_STATISTIC(restartTests, "Tests that lead to a restart");

using Checks = ArrayRef<const Check*>;

BasicBlock* newBlockGoingTo(BasicBlock* next, const Instruction& like, const Twine& name) {
  BasicBlock* block = BasicBlock::Create(next->getContext(), name, next->getParent(), next);
  BranchInst::Create(next, block)->setDebugLoc(like.getDebugLoc());
  return block;
}

// Puts the instruction in a block of its own, which the returned block before it falls into.
BasicBlock* isolate(Instruction& instruction) {
  BasicBlock* head = instruction.getParent();
  head->splitBasicBlock(instruction.getNextNode(), "cudamem.after");
  head->splitBasicBlock(&instruction, "cudamem.access");
  return head;
}

// Gives an isolated instruction's users a zero on the paths that go round it.
void zeroWhenSkipped(Instruction& instruction) {
  if (instruction.use_empty()) return;
  BasicBlock* after = instruction.getParent()->getSingleSuccessor();
  PHINode* result = PHINode::Create(instruction.getType(), 2, "", after->begin());
  instruction.replaceAllUsesWith(result);
  for (BasicBlock* from : predecessors(after)) {
    Value* value = Constant::getNullValue(instruction.getType());
    if (from == instruction.getParent()) {
      value = &instruction;
    } else if (auto* exchange = dyn_cast<AtomicCmpXchgInst>(&instruction)) {
      // As if the memory held zero, so that a compare-and-swap loop ends.
      BuilderAt builder(from->getTerminator());
      value =
          builder.CreateInsertValue(value, builder.CreateIsNull(exchange->getCompareOperand()), 1);
    }
    result->addIncoming(value, from);
  }
}

// Threads wait for a bulk copy by counting its bytes, which must arrive even if it is left out.
void emitBytesArrived(Builder& builder, const Access& copy) {
  Value* barrier = copy.instruction->getOperand(copy.barrier->argument);
  Type* word = builder.getInt32Ty();
  if (copy.barrier->isGeneric)
    barrier = builder.CreateBitOrPointerCast(barrier, builder.getPtrTy());
  barrier = barrier->getType()->isPointerTy()
                ? builder.CreatePtrToInt(
                      builder.CreateAddrSpaceCast(barrier, builder.getPtrTy(kSharedSpace)), word)
                : builder.CreateTrunc(barrier, word);
  barrier = builder.CreateAdd(barrier, ConstantInt::getSigned(word, copy.barrier->offsetBytes));
  InlineAsm* arrive = InlineAsm::get(
      FunctionType::get(builder.getVoidTy(), {word, word}, false),
      "mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 [$0], $1;", "r,r,~{memory}", true);
  builder.CreateCall(arrive, {barrier, builder.CreateTrunc(copy.sizeBytes, word)});
}

// Emits `decide` for each of one instruction's accesses, and returns whether all may go ahead. A
// faulty read gives zero, so a copy from a bad source still fills a good destination.
Value* emitDecision(Instruction* point, Checks checks,
                    function_ref<Value*(Builder&, const Check&)> decide) {
  const Access& first = checks[0]->access;
  BuilderAt builder(point);
  builder.SetCurrentDebugLocation(first.instruction->getDebugLoc());
  Value* mayRead = builder.getTrue();
  Value* mayWrite = builder.getTrue();
  for (const Check* check : checks) {
    Value*& allowed = check->access.isRead() ? mayRead : mayWrite;
    allowed = builder.CreateAnd(decide(builder, *check), allowed);
  }
  Value* allowed = builder.CreateAnd(mayRead, mayWrite);
  if (auto* copy = dyn_cast<MemTransferInst>(first.instruction);
      copy != nullptr && first.isRead()) {
    Value* zeroes = builder.CreateAnd(builder.CreateNot(mayRead), mayWrite);
    builder.SetInsertPoint(SplitBlockAndInsertIfThen(zeroes, point, false));
    builder.CreateMemSet(copy->getRawDest(), builder.getInt8(0), copy->getLength(),
                         copy->getDestAlign());
  } else if (first.barrier) {
    builder.SetInsertPoint(SplitBlockAndInsertIfThen(builder.CreateNot(allowed), point, false));
    emitBytesArrived(builder, first);
  }
  return allowed;
}

Value* testAndNote(Builder& builder, const Check& check) {
  Value* holds = emitTest(builder, check);
  if (holds != builder.getTrue()) noteUnless(builder, holds, check);
  return holds;
}

bool areFinal(Checks checks) {
  return all_of(checks, [](const Check* check) { return check->isFinal; });
}

// A collective access goes ahead for the whole warp, or for none of it.
Value* agreeOn(Value* allowed, const Access& access) {
  BuilderAt builder(access.instruction);
  if (!access.isCollective || allowed == builder.getTrue()) return allowed;
  return builder.CreateIntrinsic(Intrinsic::nvvm_vote_all_sync, {builder.getInt32(~0U), allowed});
}

void performIfAllowed(const Access& access, Value* allowed) {
  if (allowed == ConstantInt::getTrue(allowed->getContext())) return;
  performOnlyIf(*access.instruction, agreeOn(allowed, access));
}

// Before the checks' instruction: true if `holds`, else what the slow calls say.
Value* decideUnless(Value* holds, Checks checks, function_ref<void(Builder&)> prepare = nullptr) {
  Instruction& instruction = *checks[0]->access.instruction;
  BuilderAt builder(&instruction);
  return valueIf(
      builder.CreateNot(holds), instruction, builder.getTrue(),
      [&](Builder& slow) {
        if (prepare) prepare(slow);
        return emitDecision(&*slow.GetInsertPoint(), checks, emitSlowCall);
      },
      Chance::Slight);
}

// Without a test in front, for code that runs only when one has failed.
void emitSlowly(Checks checks) {
  const Access& access = checks[0]->access;
  performIfAllowed(access, emitDecision(access.instruction, checks,
                                        areFinal(checks) ? testAndNote : emitSlowCall));
}

void emitBranch(Checks checks) {
  if (areFinal(checks)) return emitSlowly(checks);
  Instruction& instruction = *checks[0]->access.instruction;
  BuilderAt builder(&instruction);
  Value* holds = builder.getTrue();
  for (const Check* check : checks) holds = builder.CreateAnd(emitTest(builder, *check), holds);
  if (holds == builder.getTrue()) return;
  if (checks[0]->access.isCollective)
    return performIfAllowed(checks[0]->access, decideUnless(holds, checks));

  BasicBlock* head = isolate(instruction);
  BasicBlock* access = instruction.getParent();
  BasicBlock* after = access->getSingleSuccessor();
  Instruction* slowEnd = newBlockGoingTo(access, instruction, "cudamem.slow")->getTerminator();
  branchLikely(*head, holds, access, slowEnd->getParent());
  Value* allowed = emitDecision(slowEnd, checks, emitSlowCall);
  branchLikely(*slowEnd->getParent(), allowed, access, after);
  zeroWhenSkipped(instruction);
}

// Memory of our own in the global space: zeros to read, or a sink to write.
Constant* harmlessMemory(Module& module, const Access& access) {
  const StringRef name = access.isRead() ? "__cudamem_zeros" : "__cudamem_sink";
  if (GlobalVariable* known = module.getNamedGlobal(name)) return known;
  Type* type = ArrayType::get(Type::getInt8Ty(module.getContext()), kMaxAlignment);
  auto* memory = new GlobalVariable(module, type, access.isRead(), GlobalValue::InternalLinkage,
                                    Constant::getNullValue(type), name, nullptr,
                                    GlobalValue::NotThreadLocal, kGlobalSpace);
  memory->setAlignment(Align(kMaxAlignment));
  return memory;
}

void redirectUnless(const GuardStep& step, Value* holds) {
  const Check& first = *step.checks[0];
  const bool isGlobal = first.origin.space == abi::Space::Global;
  BuilderAt builder(first.access.instruction);
  Value* address = first.access.address();
  Value* harmless = isGlobal ? harmlessMemory(*first.access.instruction->getModule(), first.access)
                             : first.origin.root;
  Value* chosen = builder.CreateSelect(holds, address,
                                       builder.CreateAddrSpaceCast(harmless, address->getType()));
  const SmallVector<int64_t> distances = to_vector(map_range(
      step.checks, [&](const Check* check) { return *step.groups[0].distanceTo(*check); }));

  for (auto [check, distance] : zip_equal(step.checks, distances)) {
    Instruction* instruction = check->access.instruction;
    builder.SetInsertPoint(instruction);
    instruction->setOperand(check->access.addressOperand,
                            builder.CreatePtrAdd(chosen, builder.getInt64(distance)));
    // What the type promised of the value may not hold of a zero.
    instruction->dropPoisonGeneratingMetadata();
    if (instruction->use_empty() || (isGlobal && check->access.isRead())) continue;
    auto* result =
        SelectInst::Create(holds, instruction, Constant::getNullValue(instruction->getType()), "",
                           std::next(instruction->getIterator()));
    instruction->replaceUsesWithIf(result, [&](Use& use) { return use.getUser() != result; });
  }
}

void emitPredicated(const GuardStep& step) {
  const Check& first = *step.checks.front();
  const Check& last = *step.checks.back();
  BuilderAt builder(first.access.instruction);
  Value* holds = step.groups[0].emitTest(builder);
  if (holds == builder.getTrue()) return;
  noteUnless(builder, holds, first,
             builder.getInt64(*step.groups[0].distanceTo(last) + *last.access.constantSize()));
  if (canRedirect(first)) {
    redirectUnless(step, holds);
  } else {
    performOnlyIf(*first.access.instruction, holds);
  }
}

void hoistAbove(Instruction& point, Value* value) {
  auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr || instruction->getParent() != point.getParent() ||
      !point.comesBefore(instruction)) {
    return;
  }
  for (Value* operand : instruction->operand_values()) hoistAbove(point, operand);
  instruction->moveBefore(point.getIterator());
}

Check checkInCopy(Check check, const ValueToValueMapTy& map) {
  check.access.instruction = cast<Instruction>(map.lookup(check.access.instruction));
  SmallVector<Value**, 4> values{&check.site, &check.bounds.variable};
  if (auto& condition = check.access.condition)
    values.append({&condition->left, &condition->right});
  for (Value** value : values) {
    if (Value* copy = map.lookup(*value)) *value = copy;
  }
  return check;
}

Value* testGroups(const GuardStep& step, BasicBlock& head) {
  BuilderAt builder(head.getTerminator());
  Value* holds = builder.getTrue();
  for (const RangeGroup& group : step.groups)
    holds = builder.CreateAnd(group.emitTest(builder), holds);
  return holds;
}

// A gather keeps its select: a branch would stop its neighbours' loads from overlapping.
bool restarts(const GuardStep& step) {
  const Check& first = *step.checks.front();
  return first.restart != nullptr && !step.groups.empty() &&
         none_of(step.checks,
                 [](const Check* check) { return check->access.condition.has_value(); }) &&
         (step.shape != GuardStep::Shape::Predicated || !first.access.isRead() ||
          first.restartsIfGather);
}

// A region that is to be copied must stay one block, so no step inside it may restart.
SmallVector<bool> whichRestart(ArrayRef<GuardStep> steps) {
  SmallVector<bool> answers;
  const Instruction* endOfCopy = nullptr;
  for (const GuardStep& step : steps) {
    const bool isCopied =
        endOfCopy != nullptr && step.checks.front()->access.instruction->comesBefore(endOfCopy);
    answers.push_back(!isCopied && restarts(step));
    if (step.shape == GuardStep::Shape::Region && !answers.back())
      endOfCopy = step.checks.back()->access.instruction;
  }
  return answers;
}

void emitRestart(const GuardStep& step) {
  const Check& first = *step.checks.front();
  BasicBlock* head = first.access.instruction->getParent();
  BasicBlock* body = head->splitBasicBlock(first.access.instruction, "cudamem.region");
  branchLikely(*head, testGroups(step, *head), body, first.restart);
}

void emitRegion(const GuardStep& step) {
  Instruction* first = step.checks.front()->access.instruction;
  BasicBlock* head = first->getParent();
  BasicBlock* after =
      head->splitBasicBlock(step.checks.back()->access.instruction->getNextNode(), "cudamem.after");
  BasicBlock* body = head->splitBasicBlock(first, "cudamem.region");

  Value* holds = testGroups(step, *head);
  if (holds == ConstantInt::getTrue(head->getContext())) return;

  ValueToValueMapTy map;
  BasicBlock* copy = CloneBasicBlock(body, map, ".checked");
  copy->insertInto(head->getParent(), after);
  remapInstructionsInBlocks({copy}, map);
  branchLikely(*head, holds, body, copy);
  markSlowSide(*cast<BranchInst>(head->getTerminator()));
  for (Instruction& instruction : *body) {
    if (!instruction.isUsedOutsideOfBlock(body)) continue;
    PHINode* merged = PHINode::Create(instruction.getType(), 2, "", after->begin());
    instruction.replaceUsesOutsideBlock(merged, body);
    merged->addIncoming(&instruction, body);
    merged->addIncoming(map[&instruction], copy);
  }

  SmallVector<Check, 0> copies;
  for (const Check* check : step.checks) copies.push_back(checkInCopy(*check, map));
  for (ArrayRef<Check> rest = copies; !rest.empty();) {
    Instruction* instruction = rest.back().access.instruction;
    SmallVector<const Check*, 2> own;
    for (; !rest.empty() && rest.back().access.instruction == instruction;
         rest = rest.drop_back()) {
      own.insert(own.begin(), &rest.back());
    }
    emitSlowly(own);
  }
}

}  // namespace

void performOnlyIf(Instruction& instruction, Value* condition) {
  BasicBlock* head = isolate(instruction);
  branchLikely(*head, condition, instruction.getParent(),
               instruction.getParent()->getSingleSuccessor());
  zeroWhenSkipped(instruction);
}

Value* emitIsAllowed(Check check, function_ref<Value*(Builder&)> exactSize) {
  BuilderAt builder(check.access.instruction);
  Value* holds = emitTest(builder, check);
  if (holds == builder.getTrue()) return holds;
  const auto measure = [&](Builder& slow) {
    if (exactSize) check.access.sizeBytes = exactSize(slow);
  };
  return agreeOn(decideUnless(holds, {&check}, measure), check.access);
}

void emitChecks(BasicBlock& block, const std::vector<Check>& checks, const PointerOrigins& origins,
                Effort effort) {
  if (checks.empty()) return;
  fuseMultiplies(block);
  const std::vector<GuardStep> steps = planGuards(block, checks, origins, effort);
  // While the block is whole: a step inside a region may split it.
  for (const GuardStep& step : steps) {
    for (const RangeGroup& group : step.groups) {
      for (Value* input : testInputs(group.anchor())) {
        hoistAbove(*step.checks.front()->access.instruction, input);
      }
    }
  }
  const SmallVector<bool> restarting = whichRestart(steps);
  // Backwards, so that no step replaces a value that a step still to come was planned with.
  for (const auto& [step, isRestart] : zip_equal(reverse(steps), reverse(restarting))) {
    if (isRestart) {
      ++restartTests;
      emitRestart(step);
      continue;
    }
    switch (step.shape) {
      case GuardStep::Shape::Branch:
        ++branches;
        emitBranch(step.checks);
        break;
      case GuardStep::Shape::Region:
        ++regions;
        emitRegion(step);
        break;
      case GuardStep::Shape::Predicated:
        ++predicated;
        emitPredicated(step);
        break;
    }
  }
}

}  // namespace cudamem::pass
