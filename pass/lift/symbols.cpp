#include "lift/symbols.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/Constants.h>
#include <llvm/Support/xxhash.h>

#include "ir/address_spaces.h"
#include "ir/functions.h"
#include "lift/unsupported.h"
#include "ptx/operands.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr uint64_t kMaxParamBytes = 32 << 10;
constexpr uint64_t kMaxInitialisedBytes = 16 << 20;
constexpr size_t kMaxLinkedVariables = 4096;

// The functions that the driver supplies, with the types that the pass knows them by.
Function* declareSystemCall(Module& module, StringRef name) {
  LLVMContext& context = module.getContext();
  Type* pointer = PointerType::get(context, kGenericSpace);
  Type* word = Type::getInt32Ty(context);
  Type* size = Type::getInt64Ty(context);
  Type* nothing = Type::getVoidTy(context);
  const auto declare = [&](Type* result, auto*... params) {
    return cast<Function>(module.getOrInsertFunction(name, result, params...).getCallee());
  };
  if (name == "vprintf") return declare(word, pointer, pointer);
  if (name == "malloc") return declare(pointer, size);
  if (name == "free") return declare(nothing, pointer);
  if (name == "__assertfail") return declare(nothing, pointer, pointer, word, pointer, size);
  if (name == "cudaGraphSetConditional") return declare(nothing, size, word);
  if (name == "cudaGraphLaunch") return declare(word, size, size);
  if (ptx::isOfDeviceRuntime(name)) {
    throw Unsupported("it calls the device runtime, as for a launch from the device");
  }
  throw Unsupported("it calls a function of another file, whose PTX we lack");
}

void addDirective(Function& kernel, const ptx::Statement& directive) {
  static constexpr std::pair<StringLiteral, StringLiteral> kAttributes[] = {
      {"maxntid", "nvvm.maxntid"},
      {"reqntid", "nvvm.reqntid"},
      {"minnctapersm", "nvvm.minctasm"},
      {"maxnreg", "nvvm.maxnreg"},
      {"maxclusterrank", "nvvm.maxclusterrank"},
      {"reqnctapercluster", "nvvm.cluster_dim"},
      {"blocksareclusters", "nvvm.blocksareclusters"}};
  if (directive.is("pragma")) return;
  if (directive.is("explicitcluster")) {
    if (!kernel.hasFnAttribute("nvvm.cluster_dim")) kernel.addFnAttr("nvvm.cluster_dim", "0,0,0");
    return;
  }
  const auto* found =
      find_if(kAttributes, [&](const auto& row) { return directive.is(row.first); });
  if (found == std::end(kAttributes))
    throw Unsupported("we do not know the directive ." + directive.mnemonic());
  std::string numbers;
  for (const std::string& operand : directive.operands) {
    numbers += (numbers.empty() ? "" : ",") +
               utostr(static_cast<uint32_t>(ptx::integerLiteral(operand).value_or(0)));
  }
  kernel.addFnAttr(found->second, numbers);
}

Function* declareKernel(Module& module, const ptx::Function& source) {
  LLVMContext& context = module.getContext();
  SmallVector<Type*> types;
  for (const ptx::Variable& param : source.params) {
    Type* type = typeOfParam(context, param);
    types.push_back(type->isArrayTy() ? PointerType::get(context, kGenericSpace) : type);
  }
  std::unique_ptr<Function> kernel(
      Function::Create(FunctionType::get(Type::getVoidTy(context), types, false),
                       GlobalValue::ExternalLinkage, kGenericSpace, source.name));
  kernel->setCallingConv(CallingConv::PTX_Kernel);
  for (const auto& [argument, param] : zip_equal(kernel->args(), source.params)) {
    if (!argument.getType()->isPointerTy()) continue;
    argument.addAttr(Attribute::getWithByValType(
        context, ArrayType::get(Type::getInt8Ty(context), param.sizeBytes)));
    argument.addAttr(Attribute::getWithAlignment(context, Align(param.alignment)));
    // PTX cannot write to a kernel's parameter, and must not be given a copy of it.
    argument.addAttr(Attribute::get(context, kGridConstant));
  }
  for (const ptx::Statement& directive : source.directives) addDirective(*kernel, directive);
  module.getFunctionList().push_back(kernel.get());
  return kernel.release();
}

Function* declareFunction(Module& module, const ptx::Function& source) {
  LLVMContext& context = module.getContext();
  if (source.results.size() > 1) throw Unsupported("it calls a function that has several results");
  SmallVector<Type*> types;
  for (const ptx::Variable& param : source.params) types.push_back(typeOfParam(context, param));
  Type* result =
      source.results.empty() ? Type::getVoidTy(context) : typeOfParam(context, source.results[0]);
  return Function::Create(FunctionType::get(result, types, false), GlobalValue::ExternalLinkage,
                          source.name + "__cudamem_lifted", module);
}

}  // namespace

Type* typeOfParam(LLVMContext& context, const ptx::Variable& param) {
  if (param.type == "pred") return Type::getInt1Ty(context);
  if (param.sizeBytes == 0 || param.sizeBytes > kMaxParamBytes) {
    throw Unsupported("it has a parameter whose size is open, or over 32 KiB");
  }
  if (!param.isArray && param.lanes == 1) return Type::getIntNTy(context, param.sizeBytes * 8);
  const uint64_t wordBytes =
      commonAlignment(Align(std::min<uint64_t>(param.alignment, 8)), param.sizeBytes).value();
  return ArrayType::get(Type::getIntNTy(context, wordBytes * 8), param.sizeBytes / wordBytes);
}

GlobalVariable* Symbols::variable(StringRef name) {
  return variable(program_.variable(*file_, name));
}

GlobalVariable* Symbols::variable(ptx::Found<ptx::Variable> source) {
  if (!source) return nullptr;
  if (GlobalVariable* known = variables_.lookup(source.symbol)) return known;
  GlobalVariable* variable = define(*source.symbol);
  // Another file has its own variable of this name. PTX does not allow the suffix that LLVM adds.
  if (variable->getName() != source->name)
    variable->setName(source->name + "$cudamem" + Twine(variables_.size()));
  variables_[source.symbol] = variable;
  // Those that it points to come after it, and may point back.
  if (Constant* value = initialValueOf(source, cast<ArrayType>(variable->getValueType())))
    variable->setInitializer(value);
  return variable;
}

GlobalVariable* Symbols::define(const ptx::Variable& source) {
  const bool isShared = source.space == "shared";
  if (source.type.ends_with("ref")) throw Unsupported("it uses a texture or surface reference");
  if (source.isExtern && !isShared)
    throw Unsupported("it uses a variable of another file, whose PTX we lack");
  const unsigned bits = std::clamp(ptx::bitsOfType(source.type), 8U, 64U);
  Type* type =
      ArrayType::get(Type::getIntNTy(module_.getContext(), bits), source.sizeBytes * 8 / bits);
  Constant* value =
      isShared ? static_cast<Constant*>(UndefValue::get(type)) : Constant::getNullValue(type);
  auto* variable = new GlobalVariable(
      module_, type, /*isConstant=*/source.name.starts_with("$str"),
      isShared && !source.isExtern ? GlobalValue::InternalLinkage : GlobalValue::ExternalLinkage,
      source.isExtern ? nullptr : value, source.name, nullptr, GlobalValue::NotThreadLocal,
      isShared ? kSharedSpace : kGlobalSpace);
  variable->setAlignment(Align(source.alignment));
  if (source.space == "const") variable->addAttribute(kConstantAttribute);
  return variable;
}

// Zero for what we cannot read. On a GPU the program's own variable is used, with its own value.
Constant* Symbols::elementOf(const ptx::Module& file, StringRef text, IntegerType* type) {
  const unsigned bits = type->getBitWidth();
  if (const auto number = ptx::integerLiteral(text))
    return ConstantInt::get(type, *number, false, true);
  if (const auto real = ptx::floatLiteral(text, bits)) return ConstantInt::get(type, *real);
  auto [name, offset] = ptx::sumIn(text);
  if (name.consume_front("generic(")) name.consume_back(")");
  // Lifted code only compares a function's address.
  if (program_.function(file, name)) return ConstantInt::get(type, xxh3_64bits(name), false, true);
  const ptx::Found<ptx::Variable> source = program_.variable(file, name);
  if (bits != 64 || !source || source->isExtern || variables_.size() > kMaxLinkedVariables)
    return ConstantInt::get(type, 0);
  Constant* pointer = ConstantExpr::getAddrSpaceCast(
      variable(source), PointerType::get(type->getContext(), kGenericSpace));
  return ConstantExpr::getAdd(
      ConstantExpr::getPtrToInt(pointer, type),
      ConstantInt::getSigned(type, ptx::integerLiteral(offset).value_or(0)));
}

Constant* Symbols::initialValueOf(ptx::Found<ptx::Variable> source, ArrayType* type) {
  if (source->initializer.empty() || source->sizeBytes > kMaxInitialisedBytes) return nullptr;
  auto* element = cast<IntegerType>(type->getElementType());
  SmallVector<StringRef> words;
  SplitString(source->initializer, words, "{}, \t\r\n");
  SmallVector<Constant*> elements(type->getNumElements(), ConstantInt::get(element, 0));
  for (auto [value, word] : zip(elements, words)) value = elementOf(*source.file, word, element);
  return ConstantArray::get(type, elements);
}

Function* Symbols::function(StringRef name) { return function(program_.function(*file_, name)); }

Function* Symbols::function(ptx::Found<ptx::Function> source) {
  if (!source) return nullptr;
  if (Function* known = functions_.lookup(source.symbol)) return known;
  Function* function = source->body.empty() ? declareSystemCall(module_, source->name)
                       : source->isKernel   ? declareKernel(module_, *source.symbol)
                                            : declareFunction(module_, *source.symbol);
  function->setDoesNotThrow();
  if (!source->body.empty()) {
    function->setConvergent();
    wanted_.emplace_back(function, source);
  }
  return functions_[source.symbol] = function;
}

const VirtualFunctions& Symbols::virtualFunctions() {
  return virtualFunctions_ ? *virtualFunctions_ : virtualFunctions_.emplace(program_);
}

}  // namespace cudamem::pass
