#include "ir/checked_calls.h"

#include <llvm/IR/AttributeMask.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <string>

#include "abi/records.h"
#include "ir/address_spaces.h"
#include "ir/facts.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// Holds the number of parameters that the original has.
constexpr char kCheckedAttribute[] = "cudamem-checked";
constexpr char kReturnsBoundsAttribute[] = "cudamem-returns-bounds";
constexpr unsigned kBoundsParts = 3;

bool isGenericPointer(const Type* type) {
  return type->isPointerTy() && type->getPointerAddressSpace() == kGenericSpace;
}

bool carriesBounds(const Argument& parameter) {
  return isGenericPointer(parameter.getType()) && !parameter.hasByValAttr();
}

// A check reads and writes memory of its own, and may end the thread.
AttributeList withoutPromises(LLVMContext& context, AttributeList attributes, bool returnsBounds) {
  AttributeMask promises;
  for (const auto kind :
       {Attribute::Memory, Attribute::WillReturn, Attribute::NoSync, Attribute::Speculatable,
        Attribute::AlwaysInline, Attribute::AllocKind, Attribute::AllocSize}) {
    promises.addAttribute(kind);
  }
  attributes = attributes.removeFnAttributes(context, promises);
  AttributeMask validity;
  for (const auto kind : {Attribute::Returned, Attribute::NonNull, Attribute::Dereferenceable,
                          Attribute::DereferenceableOrNull}) {
    validity.addAttribute(kind);
  }
  for (unsigned parameter = 0; parameter + 2 < attributes.getNumAttrSets(); ++parameter) {
    attributes = attributes.removeParamAttributes(context, parameter, validity);
    if (!attributes.hasParamAttr(parameter, Attribute::ByVal)) {
      attributes = attributes.removeParamAttribute(context, parameter, Attribute::Alignment);
    }
  }
  return returnsBounds ? attributes.removeAttributesAtIndex(context, AttributeList::ReturnIndex)
                       : attributes;
}

void setCheckedAttributes(const Function& original, Function& checked) {
  const bool returnsBounds = isGenericPointer(original.getReturnType());
  checked.setAttributes(
      withoutPromises(original.getContext(), original.getAttributes(), returnsBounds));
  checked.addFnAttr(kCheckedAttribute, std::to_string(original.arg_size()));
  if (returnsBounds) checked.addFnAttr(kReturnsBoundsAttribute);
}

void wrapReturnedPointer(ReturnInst& exit) {
  Function& checked = *exit.getFunction();
  if (!checked.hasFnAttribute(kReturnsBoundsAttribute)) return;
  exit.setOperand(0, InsertValueInst::Create(PoisonValue::get(checked.getReturnType()),
                                             exit.getReturnValue(), 0, "", exit.getIterator()));
}

CallInst* defineAsCall(Function& function, Function& callee) {
  IRBuilder<> builder(BasicBlock::Create(function.getContext(), "", &function));
  SmallVector<Value*> arguments;
  for (unsigned index = 0; index < callee.arg_size(); ++index) {
    arguments.push_back(function.getArg(index));
  }
  CallInst* call = builder.CreateCall(&callee, arguments);
  call->setAttributes(callee.getAttributes().removeFnAttributes(function.getContext()));
  call->setCallingConv(callee.getCallingConv());
  builder.CreateRet(call->getType()->isVoidTy() ? nullptr : call);
  return call;
}

}  // namespace

void copyBody(Function& from, Function& to) {
  ValueToValueMapTy map;
  for (auto [parameter, copy] : zip_first(from.args(), to.args())) {
    copy.setName(parameter.getName());
    map[&parameter] = &copy;
  }
  SmallVector<ReturnInst*> exits;
  CloneFunctionInto(&to, &from, map, CloneFunctionChangeType::LocalChangesOnly, exits);
}

void dropPromises(Function& function) {
  function.setAttributes(withoutPromises(function.getContext(), function.getAttributes(), false));
}

void dropKernelAttributes(Function& function) {
  for (const Attribute& attribute : function.getAttributes().getFnAttrs()) {
    if (attribute.isStringAttribute() && attribute.getKindAsString().starts_with("nvvm.")) {
      function.removeFnAttr(attribute.getKindAsString());
    }
  }
}

std::string checkedNameOf(StringRef original) {
  return (original + "__cudamem_v" + Twine(abi::kVersion)).str();
}

Function* declareChecked(Function& original) {
  Type* longWord = Type::getInt64Ty(original.getContext());
  SmallVector<Type*> parameters(original.getFunctionType()->params());
  parameters.append(kAddedParts + kBoundsParts * count_if(original.args(), carriesBounds),
                    longWord);
  Type* result = original.getReturnType();
  if (isGenericPointer(result)) result = StructType::get(result, longWord, longWord, longWord);

  // The version keeps objects of two ABIs from calling each other's checked functions.
  Function* checked =
      Function::Create(FunctionType::get(result, parameters, false), GlobalValue::ExternalLinkage,
                       checkedNameOf(original.getName()), original.getParent());
  setCheckedAttributes(original, *checked);
  return checked;
}

bool isCheckedVersion(const Function& function) {
  return function.hasFnAttribute(kCheckedAttribute);
}

bool callsCheckedVersion(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  return call != nullptr && call->getCalledFunction() != nullptr &&
         isCheckedVersion(*call->getCalledFunction());
}

void copyBodyToChecked(Function& original, Function& checked) {
  copyBody(original, checked);
  setCheckedAttributes(original, checked);
  for (BasicBlock& block : checked) {
    if (auto* exit = dyn_cast<ReturnInst>(block.getTerminator())) wrapReturnedPointer(*exit);
  }
}

void defineCheckedAsCall(Function& original, Function& checked) {
  wrapReturnedPointer(*cast<ReturnInst>(defineAsCall(checked, original)->getNextNode()));
}

void defineAsCallOfChecked(Function& original, Function& checked) {
  dropPromises(original);
  redirectToChecked(*defineAsCall(original, original), checked);
}

void exportChecked(Function& checked) {
  Function* entry = Function::Create(checked.getFunctionType(), GlobalValue::ExternalLinkage, "",
                                     checked.getParent());
  entry->setAttributes(checked.getAttributes());
  entry->takeName(&checked);
  checked.setName(entry->getName() + kExportedBodySuffix);
  defineAsCall(*entry, checked);
}

void redirectToChecked(CallInst& call, Function& checked) {
  SmallVector<Value*> arguments(call.args());
  arguments.resize(checked.arg_size(), PoisonValue::get(Type::getInt64Ty(call.getContext())));
  IRBuilder<> builder(&call);
  CallInst* replacement = builder.CreateCall(&checked, arguments);
  const bool returnsBounds = checked.hasFnAttribute(kReturnsBoundsAttribute);
  replacement->setAttributes(
      withoutPromises(call.getContext(), call.getAttributes(), returnsBounds));
  replacement->setCallingConv(checked.getCallingConv());
  copyFacts(call, *replacement);
  call.replaceAllUsesWith(returnsBounds ? builder.CreateExtractValue(replacement, 0) : replacement);
  call.eraseFromParent();
}

unsigned firstAddedParameter(const Function& checked) {
  return checked.getFnAttributeAsParsedInteger(kCheckedAttribute);
}

std::optional<unsigned> boundsParameter(const Function& checked, unsigned pointer) {
  if (pointer >= firstAddedParameter(checked) || !carriesBounds(*checked.getArg(pointer))) {
    return std::nullopt;
  }
  const auto earlier =
      std::count_if(checked.arg_begin(), checked.arg_begin() + pointer, carriesBounds);
  return firstAddedParameter(checked) + kAddedParts + kBoundsParts * earlier;
}

bool hasPassedBounds(const Value& pointer) {
  if (const auto* parameter = dyn_cast<Argument>(&pointer)) {
    return isCheckedVersion(*parameter->getParent()) && carriesBounds(*parameter);
  }
  const auto* part = dyn_cast<ExtractValueInst>(&pointer);
  const auto* call = part != nullptr ? dyn_cast<CallInst>(part->getAggregateOperand()) : nullptr;
  return call != nullptr && call->hasFnAttr(kReturnsBoundsAttribute) && part->getIndices()[0] == 0;
}

BoundsValues passedBounds(Value& pointer) {
  if (auto* parameter = dyn_cast<Argument>(&pointer)) {
    Function& function = *parameter->getParent();
    const unsigned first = *boundsParameter(function, parameter->getArgNo());
    return {function.getArg(first), function.getArg(first + 1), function.getArg(first + 2)};
  }
  auto& part = cast<ExtractValueInst>(pointer);
  IRBuilder<> builder(&part);
  Value* result = part.getAggregateOperand();
  return {builder.CreateExtractValue(result, 1), builder.CreateExtractValue(result, 2),
          builder.CreateExtractValue(result, 3)};
}

Value* returnedPointer(ReturnInst& exit) {
  if (!exit.getFunction()->hasFnAttribute(kReturnsBoundsAttribute)) return nullptr;
  return cast<InsertValueInst>(exit.getReturnValue())->getInsertedValueOperand();
}

void setReturnedBounds(ReturnInst& exit, const BoundsValues& bounds) {
  IRBuilder<> builder(&exit);
  Value* result = builder.CreateInsertValue(exit.getReturnValue(), bounds.base, 1);
  result = builder.CreateInsertValue(result, bounds.size, 2);
  exit.setOperand(0, builder.CreateInsertValue(result, bounds.variable, 3));
}

bool isInOtherModule(const Function& function) {
  const StringRef name = function.getName();
  return function.isDeclaration() && !function.isIntrinsic() && !function.isVarArg() &&
         !isCheckedVersion(function) && !name.starts_with("__") && !name.starts_with("cuda") &&
         !is_contained({"vprintf", "malloc", "free"}, name);
}

}  // namespace cudamem::pass
