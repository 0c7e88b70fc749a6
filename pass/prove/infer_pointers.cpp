#include "prove/infer_pointers.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

#include "analysis/integer_roles.h"
#include "analysis/pointer_origin.h"
#include "ir/builder.h"
#include "ir/facts.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

using namespace PatternMatch;

// A shared address is a 32-bit integer, which wraps.
void rootSharedPointers(Function& function) {
  PointerOrigins origins(function, nullptr);
  SmallVector<std::pair<Instruction*, GlobalVariable*>> rooted;
  for (Instruction& cast : instructions(function)) {
    if (!isa<IntToPtrInst>(cast) || cast.getType()->getPointerAddressSpace() != kSharedSpace)
      continue;
    auto* root = dyn_cast_or_null<GlobalVariable>(
        origins.originOf(cast.getOperand(0), abi::Space::Shared).root);
    if (root != nullptr && root->getType() == cast.getType()) rooted.emplace_back(&cast, root);
  }
  for (const auto& [cast, root] : rooted) {
    BuilderAt builder(cast);
    Type* word = builder.getInt32Ty();
    Value* offset = builder.CreateSub(builder.CreateZExtOrTrunc(cast->getOperand(0), word),
                                      builder.CreatePtrToInt(root, word));
    cast->replaceAllUsesWith(
        builder.CreatePtrAdd(root, builder.CreateSExt(offset, builder.getInt64Ty())));
    cast->eraseFromParent();
  }
}

class Rebuilder {
 public:
  explicit Rebuilder(Function& function)
      : function_(function),
        roles_(function),
        builder_(function.getContext()),
        type_(builder_.getPtrTy()) {}

  void run() {
    const ReversePostOrderTraversal<Function*> order(&function_);
    SmallVector<Instruction*> all;
    for (BasicBlock* block : order) append_range(all, make_pointer_range(*block));
    SmallVector<Instruction*> casts;
    for (Instruction* instruction : all) {
      if (!isGenericCast(instruction)) continue;
      casts.push_back(instruction);
      wanted_.insert(instruction->getOperand(0));
    }
    for (size_t next = 0; next < wanted_.size(); ++next)
      wanted_.insert_range(sourcesOf(wanted_[next]));
    for (Argument& parameter : function_.args()) {
      if (!wanted_.contains(&parameter)) continue;
      builder_.SetInsertPoint(function_.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
      pointers_[&parameter] = builder_.CreateIntToPtr(&parameter, type_);
    }
    for (Instruction* instruction : all) {
      if (wanted_.contains(instruction)) pointers_[instruction] = rebuild(*instruction);
    }
    for (Value* value : wanted_) {
      if (auto* phi = dyn_cast<PHINode>(value)) finishPhi(*phi);
    }
    for (Instruction* cast : casts) cast->replaceAllUsesWith(pointerOf(cast->getOperand(0)));
    retire(casts);
  }

 private:
  static bool isGenericCast(const Value* value) {
    const auto* cast = dyn_cast<IntToPtrInst>(value);
    return cast != nullptr && cast->getSrcTy()->isIntegerTy(64) &&
           cast->getAddressSpace() == kGenericSpace;
  }

  // The integers whose pointers this one's is made of.
  SmallVector<Value*, 2> sourcesOf(Value* integer) const {
    if (!isa<Instruction>(integer)) return {};
    if (isa<PHINode, SelectInst>(integer)) return to_vector_of<Value*, 2>(joinedValues(integer));
    if (auto* cast = dyn_cast<PtrToIntInst>(integer);
        cast != nullptr && isGenericCast(cast->getOperand(0))) {
      return {llvm::cast<User>(cast->getOperand(0))->getOperand(0)};
    }
    Value* base = roles_.baseOf(*cast<Instruction>(integer));
    return base != nullptr ? SmallVector<Value*, 2>{base} : SmallVector<Value*, 2>{};
  }

  Value* pointerOf(Value* integer) {
    auto* constant = dyn_cast<Constant>(integer);
    if (constant == nullptr) return pointers_.lookup(integer);
    Constant* base = nullptr;
    Constant* offset = nullptr;
    if (match(constant, m_Add(m_Constant(base), m_Constant(offset))) && isa<ConstantInt>(offset)) {
      return builder_.CreatePtrAdd(pointerOf(base), offset);
    }
    if (match(constant, m_PtrToInt(m_Constant(base))) && base->getType() == type_) return base;
    return ConstantExpr::getIntToPtr(constant, type_);
  }

  Value* elementAt(Value* base, Value* offset) {
    Value* index = nullptr;
    uint64_t scale = 1;
    const APInt* number = nullptr;
    if (match(offset, m_Shl(m_Value(index), m_APInt(number))) && number->ult(31)) {
      scale <<= number->getZExtValue();
    } else if (match(offset, m_Mul(m_Value(index), m_APInt(number))) && number->isIntN(31) &&
               !number->isZero()) {
      scale = number->getZExtValue();
    } else {
      return builder_.CreatePtrAdd(base, offset);
    }
    return builder_.CreateGEP(ArrayType::get(builder_.getInt8Ty(), scale), base, index);
  }

  Value* rebuildStep(Instruction& step, Value* integer) {
    Value* base = pointerOf(integer);
    Value* other = step.getOperand(step.getOperand(0) == integer ? 1 : 0);
    switch (step.getOpcode()) {
      case Instruction::Add:
        return elementAt(base, other);
      case Instruction::Sub:
        return builder_.CreatePtrAdd(base, builder_.CreateNeg(other));
      case Instruction::And:
        return builder_.CreateIntrinsic(Intrinsic::ptrmask, {type_, other->getType()},
                                        {base, other});
      default: {
        // An `or` adds those of its bits that are not set yet.
        const DataLayout& layout = function_.getDataLayout();
        if (!KnownBits::haveNoCommonBitsSet(computeKnownBits(base, layout),
                                            computeKnownBits(other, layout))) {
          other = builder_.CreateAnd(other, builder_.CreateNot(integer));
        }
        return builder_.CreatePtrAdd(base, other);
      }
    }
  }

  Value* rebuild(Instruction& integer) {
    builder_.SetInsertPoint(&integer);
    if (auto* phi = dyn_cast<PHINode>(&integer))
      return builder_.CreatePHI(type_, phi->getNumIncomingValues());
    if (auto* select = dyn_cast<SelectInst>(&integer)) {
      return builder_.CreateSelect(select->getCondition(), pointerOf(select->getTrueValue()),
                                   pointerOf(select->getFalseValue()));
    }
    const SmallVector<Value*, 2> sources = sourcesOf(&integer);
    if (isa<PtrToIntInst>(integer)) {
      if (!sources.empty()) return pointerOf(sources[0]);
      if (integer.getOperand(0)->getType() == type_) return integer.getOperand(0);
    } else if (!sources.empty()) {
      return rebuildStep(integer, sources[0]);
    }
    if (auto* load = dyn_cast<LoadInst>(&integer); load != nullptr && load->isSimple()) {
      LoadInst* loaded =
          builder_.CreateAlignedLoad(type_, load->getPointerOperand(), load->getAlign());
      copyMetadataForLoad(*loaded, *load);
      copyFacts(*load, *loaded);
      return loaded;
    }
    builder_.SetInsertPoint(integer.getNextNode());
    return builder_.CreateIntToPtr(&integer, type_);
  }

  void finishPhi(PHINode& phi) {
    for (const Use& arm : phi.incoming_values()) {
      cast<PHINode>(&*pointers_[&phi])->addIncoming(pointerOf(arm), phi.getIncomingBlock(arm));
    }
  }

  // Other users get the pointer's number, so that a loop does not carry both.
  void retire(ArrayRef<Instruction*> casts) {
    SmallVector<WeakTrackingVH> dead(casts.begin(), casts.end());
    for (Value* integer : wanted_) {
      if (isa<Constant>(integer)) continue;
      Value* pointer = pointers_[integer];
      auto* instruction = dyn_cast<Instruction>(integer);
      const bool isRoot = match(pointer, m_IntToPtr(m_Specific(integer)));
      if (isRoot && instruction != nullptr) continue;
      builder_.SetInsertPoint(
          *(isRoot ? cast<Instruction>(pointer) : instruction)->getInsertionPointAfterDef());
      Value* number = builder_.CreatePtrToInt(pointer, integer->getType());
      integer->replaceUsesWithIf(number,
                                 [&](Use& use) { return use.getUser() != pointer || !isRoot; });
      dead.append({number, pointer});
      if (instruction != nullptr) dead.emplace_back(instruction);
    }
    llvm::erase_if(dead, [](Value* value) { return !isa<Instruction>(value); });
    RecursivelyDeleteTriviallyDeadInstructionsPermissive(dead);
  }

  Function& function_;
  const IntegerRoles roles_;
  IRBuilder<> builder_;
  PointerType* type_;
  SetVector<Value*> wanted_;
  DenseMap<Value*, WeakTrackingVH> pointers_;
};

// A proof knows that two pointers into one buffer compare as their offsets do.
void comparePointersAsSuch(Function& function) {
  const auto pointerIn = [&](Value* operand) -> Value* {
    Type* generic = PointerType::get(function.getContext(), kGenericSpace);
    Value* pointer = nullptr;
    if (!operand->getType()->isIntegerTy(64)) return nullptr;
    if (match(operand, m_Zero())) return Constant::getNullValue(generic);
    return match(operand, m_PtrToInt(m_Value(pointer))) && pointer->getType() == generic ? pointer
                                                                                         : nullptr;
  };
  for (Instruction& comparison : instructions(function)) {
    if (!isa<ICmpInst>(comparison)) continue;
    Value* left = pointerIn(comparison.getOperand(0));
    Value* right = pointerIn(comparison.getOperand(1));
    if (left == nullptr || right == nullptr) continue;
    comparison.setOperand(0, left);
    comparison.setOperand(1, right);
  }
}

}  // namespace

void inferPointers(Function& function) {
  const bool makesPointers = any_of(instructions(function), IsaPred<IntToPtrInst>);
  if (!makesPointers) return;
  removeUnreachableBlocks(function);
  rootSharedPointers(function);
  Rebuilder(function).run();
  comparePointersAsSuch(function);
}

}  // namespace cudamem::pass
