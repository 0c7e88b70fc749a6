#include "image/image_writer.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>

#include <cstring>

#include "analysis/accesses.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// Weak, since a template's kernel may be compiled in several files of one image.
void addSymbol(Module& module, const Twine& name, Constant* value) {
  auto* symbol =
      new GlobalVariable(module, value->getType(), false, GlobalValue::WeakODRLinkage, value, name,
                         nullptr, GlobalValue::NotThreadLocal, kGlobalSpace);
  symbol->setAlignment(Align(sizeof(uint64_t)));
}

void addAnchor(Module& module, uint64_t moduleId) {
  LLVMContext& context = module.getContext();
  Function* anchor = Function::Create(FunctionType::get(Type::getVoidTy(context), false),
                                      GlobalValue::WeakODRLinkage,
                                      withModuleId(abi::kAnchorPrefix, moduleId), module);
  anchor->setCallingConv(CallingConv::PTX_Kernel);
  ReturnInst::Create(context, BasicBlock::Create(context, "", anchor));
}

// As 64-bit words, which take a third of the room that bytes do in PTX.
class Blob {
 public:
  template <class T>
  void append(ArrayRef<T> items) {
    bytes_.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T));
  }

  [[nodiscard]] Constant* toConstant(LLVMContext& context) const {
    std::string padded = bytes_;
    padded.resize(alignTo(padded.size(), sizeof(uint64_t)));
    return ConstantDataArray::getRaw(padded, padded.size() / sizeof(uint64_t),
                                     Type::getInt64Ty(context));
  }

 private:
  std::string bytes_;
};

}  // namespace

std::string withModuleId(const Twine& name, uint64_t moduleId) {
  return (name + utohexstr(moduleId, /*LowerCase=*/true)).str();
}

std::vector<abi::ParamInfo> parametersOf(const Function& kernel) {
  const DataLayout& layout = kernel.getDataLayout();
  std::vector<abi::ParamInfo> parameters;
  uint32_t offsetBytes = 0;
  for (const Argument& parameter : kernel.args()) {
    Type* type = parameter.hasByValAttr() ? parameter.getParamByValType() : parameter.getType();
    Align alignment = layout.getABITypeAlign(type);
    if (parameter.hasByValAttr())
      alignment = std::max(alignment, parameter.getParamAlign().valueOrOne());
    offsetBytes = alignTo(offsetBytes, alignment);
    parameters.push_back({offsetBytes, static_cast<uint32_t>(layout.getTypeAllocSize(type))});
    offsetBytes += parameters.back().sizeBytes;
  }
  return parameters;
}

void writeKernelInfo(Function& kernel, abi::KernelInfo info, const KernelPlan& plan) {
  const std::vector<abi::ParamInfo> parameters = parametersOf(kernel);
  info.version = abi::kVersion;
  info.paramCount = parameters.size();
  info.rootCount = plan.roots.all().size();
  info.windowCount = plan.roots.windows().size();
  info.proofBytes = plan.proof.size();
  Blob blob;
  blob.append(ArrayRef(info));
  blob.append(ArrayRef(parameters));
  blob.append(ArrayRef(plan.roots.all()));
  blob.append(ArrayRef(plan.roots.windows()));
  blob.append(ArrayRef(plan.proof));
  addSymbol(*kernel.getParent(), kernel.getName() + abi::kKernelInfoSuffix,
            blob.toConstant(kernel.getContext()));
}

void amendKernelInfo(Function& kernel, function_ref<void(abi::KernelInfo&)> amend) {
  GlobalVariable* symbol =
      kernel.getParent()->getNamedGlobal((kernel.getName() + abi::kKernelInfoSuffix).str());
  const StringRef bytes = cast<ConstantDataArray>(symbol->getInitializer())->getRawDataValues();
  abi::KernelInfo info{};
  std::memcpy(&info, bytes.data(), sizeof info);
  amend(info);
  Blob blob;
  blob.append(ArrayRef(info));
  blob.append(ArrayRef(bytes.data(), bytes.size()).drop_front(sizeof info));
  symbol->setInitializer(blob.toConstant(kernel.getContext()));
}

std::vector<GlobalVariable*> dataOf(Module& module) {
  std::vector<GlobalVariable*> data;
  const NamedMDNode* annotations = module.getNamedMetadata("nvvm.annotations");
  // Textures and surfaces are handles without an address.
  const auto isAnnotated = [&](const GlobalVariable& global) {
    return annotations != nullptr && any_of(annotations->operands(), [&](const MDNode* node) {
             return mdconst::dyn_extract_or_null<GlobalVariable>(node->getOperand(0)) == &global;
           });
  };
  for (GlobalVariable& global : module.globals()) {
    // Listing what is about to be deleted would keep it, and its initial value may not be legal
    // PTX.
    if (global.isDiscardableIfUnused() && global.hasZeroLiveUses()) continue;
    const std::optional<Root> root = variableAt(global, module.getDataLayout());
    if (!global.isDeclarationForLinker() && root->kind == kVariable &&
        (root->space == abi::Space::Global || root->space == abi::Space::Constant) &&
        !global.getName().starts_with("llvm.") && !isAnnotated(global)) {
      data.push_back(&global);
    }
  }
  return data;
}

void writeModuleInfo(Module& module, uint32_t flags, ArrayRef<GlobalVariable*> data,
                     SiteTable& sites) {
  LLVMContext& context = module.getContext();
  Type* word = Type::getInt32Ty(context);
  Type* longWord = Type::getInt64Ty(context);
  PointerType* pointer = PointerType::get(context, kGenericSpace);
  StructType* entryType = StructType::get(pointer, longWord, word, word);
  SmallVector<Constant*> entries;
  for (GlobalVariable* global : data) {
    const Root root = *variableAt(*global, module.getDataLayout());
    entries.push_back(ConstantStruct::get(
        entryType, ConstantExpr::getPointerBitCastOrAddrSpaceCast(global, pointer),
        ConstantInt::get(longWord, root.sizeBytes),
        ConstantInt::get(word, sites.addVariable(*global, root.space, root.sizeBytes)),
        ConstantInt::get(word, static_cast<uint32_t>(root.space))));
  }
  if (!entries.empty()) {
    addSymbol(module, withModuleId(abi::kGlobalsPrefix, sites.moduleId()),
              ConstantArray::get(ArrayType::get(entryType, entries.size()), entries));
    if ((flags & abi::kIsRelocatable) != 0) addAnchor(module, sites.moduleId());
  }

  const std::string json = sites.toJson();
  const abi::ModuleInfo info{abi::kVersion, flags, static_cast<uint32_t>(entries.size()),
                             static_cast<uint32_t>(json.size())};
  Blob blob;
  blob.append(ArrayRef(info));
  blob.append(ArrayRef(json.data(), json.size()));
  addSymbol(module, withModuleId(abi::kModuleInfoPrefix, sites.moduleId()),
            blob.toConstant(context));
}

}  // namespace cudamem::pass
