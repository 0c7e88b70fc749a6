#include "guards.h"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "fused_multiplies.h"
#include "guard_plan.h"
#include "range_tests.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

using Checks = ArrayRef<const Check*>;

// Replaces the block's unconditional branch.
void branchLikely(BasicBlock& from, Value* condition, BasicBlock* likely, BasicBlock* unlikely) {
  BranchInst* branch = BranchInst::Create(likely, unlikely, condition);
  branch->setMetadata(LLVMContext::MD_prof,
                      MDBuilder(from.getContext()).createLikelyBranchWeights());
  ReplaceInstWithInst(from.getTerminator(), branch);
}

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

void performOnlyIf(Instruction& instruction, Value* condition) {
  BasicBlock* head = isolate(instruction);
  branchLikely(*head, condition, instruction.getParent(),
               instruction.getParent()->getSingleSuccessor());
  zeroWhenSkipped(instruction);
}

// Asks about each access and returns whether all may go ahead. A faulty read gives zero, so a copy
// from a bad source still fills a good destination.
Value* emitSlowCalls(Instruction* point, Checks checks) {
  BuilderAt builder(point);
  builder.SetCurrentDebugLocation(checks[0]->access.instruction->getDebugLoc());
  Value* mayRead = builder.getTrue();
  Value* mayWrite = builder.getTrue();
  for (const Check* check : checks) {
    Value*& allowed = check->access.isRead() ? mayRead : mayWrite;
    allowed = builder.CreateAnd(emitSlowCall(builder, *check), allowed);
  }
  Value* allowed = builder.CreateAnd(mayRead, mayWrite);
  auto* copy = dyn_cast<MemTransferInst>(checks[0]->access.instruction);
  if (copy != nullptr && checks[0]->access.isRead()) {
    Value* zeroes = builder.CreateAnd(builder.CreateNot(mayRead), mayWrite);
    builder.SetInsertPoint(SplitBlockAndInsertIfThen(zeroes, point, false));
    builder.CreateMemSet(copy->getRawDest(), builder.getInt8(0), copy->getLength(),
                         copy->getDestAlign());
  }
  return allowed;
}

void emitBranch(Checks checks) {
  Instruction& instruction = *checks[0]->access.instruction;
  BuilderAt builder(&instruction);
  Value* holds = builder.getTrue();
  for (const Check* check : checks) holds = builder.CreateAnd(emitTest(builder, *check), holds);
  if (holds == builder.getTrue()) return;

  BasicBlock* head = isolate(instruction);
  BasicBlock* access = instruction.getParent();
  BasicBlock* after = access->getSingleSuccessor();
  Instruction* slowEnd = newBlockGoingTo(access, instruction, "cudamem.slow")->getTerminator();
  branchLikely(*head, holds, access, slowEnd->getParent());
  Value* allowed = emitSlowCalls(slowEnd, checks);
  if (!checks[0]->access.isCollective) {
    branchLikely(*slowEnd->getParent(), allowed, access, after);
    zeroWhenSkipped(instruction);
    return;
  }
  builder.SetInsertPoint(&instruction);
  PHINode* own = builder.CreatePHI(builder.getInt1Ty(), 2);
  own->addIncoming(builder.getTrue(), head);
  own->addIncoming(allowed, slowEnd->getParent());
  performOnlyIf(instruction, builder.CreateIntrinsic(Intrinsic::nvvm_vote_all_sync,
                                                     {builder.getInt32(~0U), own}));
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

// `record` is the branch to the block that records the faults of a run of predicated accesses.
void emitPredicated(const GuardStep& step, BranchInst& record) {
  Instruction* first = step.checks[0]->access.instruction;
  BuilderAt builder(first);
  Value* holds = step.groups[0].emitTest(builder);
  if (holds == builder.getTrue()) return;
  builder.SetInsertPoint(&record);
  record.setCondition(builder.CreateAnd(holds, record.getCondition()));
  Instruction* earliest = &record.getSuccessor(1)->front();
  for (const Check* check : step.checks) emitSlowCalls(earliest, check);
  if (canRedirect(*step.checks[0])) {
    redirectUnless(step, holds);
  } else {
    performOnlyIf(*first, holds);
  }
}

BranchInst* makeRecordBranch(Instruction& point) {
  BasicBlock* head = point.getParent();
  BasicBlock* after = head->splitBasicBlock(&point, "cudamem.after");
  branchLikely(*head, ConstantInt::getTrue(head->getContext()), after,
               newBlockGoingTo(after, point, "cudamem.record"));
  return cast<BranchInst>(head->getTerminator());
}

void hoistOutOf(BasicBlock& body, Value* value, Instruction& point) {
  auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr || instruction->getParent() != &body) return;
  for (Value* operand : instruction->operand_values()) hoistOutOf(body, operand, point);
  instruction->moveBefore(point.getIterator());
}

Check checkInCopy(Check check, const ValueToValueMapTy& map) {
  check.access.instruction = cast<Instruction>(map.lookup(check.access.instruction));
  for (Value** value : {&check.site, &check.bounds.variable}) {
    if (Value* copy = map.lookup(*value)) *value = copy;
  }
  return check;
}

void emitRegion(const GuardStep& step) {
  Instruction* first = step.checks.front()->access.instruction;
  BasicBlock* head = first->getParent();
  BasicBlock* after =
      head->splitBasicBlock(step.checks.back()->access.instruction->getNextNode(), "cudamem.after");
  BasicBlock* body = head->splitBasicBlock(first, "cudamem.region");

  BuilderAt builder(head->getTerminator());
  Value* holds = builder.getTrue();
  for (const RangeGroup& group : step.groups) {
    for (Value* input : testInputs(group.anchor()))
      hoistOutOf(*body, input, *head->getTerminator());
    holds = builder.CreateAnd(group.emitTest(builder), holds);
  }
  if (holds == builder.getTrue()) return;

  ValueToValueMapTy map;
  BasicBlock* copy = CloneBasicBlock(body, map, ".checked");
  copy->insertInto(head->getParent(), after);
  remapInstructionsInBlocks({copy}, map);
  branchLikely(*head, holds, body, copy);
  for (Instruction& instruction : *body) {
    if (!instruction.isUsedOutsideOfBlock(body)) continue;
    PHINode* merged = PHINode::Create(instruction.getType(), 2, "", after->begin());
    instruction.replaceUsesOutsideBlock(merged, body);
    merged->addIncoming(&instruction, body);
    merged->addIncoming(map[&instruction], copy);
  }

  SmallVector<Check> copies;
  for (const Check* check : step.checks) copies.push_back(checkInCopy(*check, map));
  for (ArrayRef<Check> rest = copies; !rest.empty();) {
    Instruction* instruction = rest.back().access.instruction;
    SmallVector<const Check*, 2> own;
    for (; !rest.empty() && rest.back().access.instruction == instruction;
         rest = rest.drop_back()) {
      own.insert(own.begin(), &rest.back());
    }
    performOnlyIf(*instruction, emitSlowCalls(instruction, own));
  }
}

}  // namespace

void emitChecks(BasicBlock& block, const std::vector<Check>& checks, const PointerOrigins& origins,
                Effort effort) {
  if (checks.empty()) return;
  fuseMultiplies(block);
  const std::vector<GuardStep> steps = planGuards(block, checks, origins, effort);
  DenseMap<Instruction*, BranchInst*> records;
  for (const GuardStep& step : reverse(steps)) {
    if (step.recordBefore != nullptr && !records.contains(step.recordBefore)) {
      records[step.recordBefore] = makeRecordBranch(*step.recordBefore);
    }
  }
  // Backwards, so that no step replaces a value that a step still to come was planned with.
  for (const GuardStep& step : reverse(steps)) {
    switch (step.shape) {
      case GuardStep::Shape::Branch:
        emitBranch(step.checks);
        break;
      case GuardStep::Shape::Region:
        emitRegion(step);
        break;
      case GuardStep::Shape::Predicated:
        emitPredicated(step, *records[step.recordBefore]);
        break;
    }
  }
}

}  // namespace cudamem::pass
