#include "host/host_tables.h"

#include <llvm/Analysis/MemoryBuiltins.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include <array>

#include "abi/records.h"
#include "host/host_call_plan.h"
#include "ir/source_frames.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// Before any constructor of the program's, and so after any destructor.
constexpr int kConstructorPriority = 1;

static_assert(sizeof(abi::HostFrame) == 32 && sizeof(abi::HostSymbol) == 32 &&
                  sizeof(abi::HostModule) == 56 && sizeof(abi::CallSite) == 72,
              "This file builds these structures field by field.");

void addSymbol(std::vector<DeviceSymbol>& symbols, Value* host, Value* name, Value* size) {
  StringRef deviceName;
  if (!isa<Constant>(host) || !getConstantStringInfo(name, deviceName)) return;
  const auto* sizeBytes = dyn_cast_or_null<ConstantInt>(size);
  symbols.push_back({cast<Constant>(host), deviceName,
                     sizeBytes != nullptr ? sizeBytes->getZExtValue() : 0,
                     isa<Function>(host) ? abi::SymbolKind::Kernel : abi::SymbolKind::Variable});
}

Constant* variableBytesOf(const CallBase& call) {
  std::array<uint32_t, std::extent_v<decltype(abi::CallSite::variableBytes)>> bytes{};
  for (auto [left, argument] : zip(bytes, call.args())) {
    uint64_t size = 0;
    if (argument->getType()->isPointerTy() &&
        isa<AllocaInst, GlobalVariable>(getUnderlyingObject(argument)) &&
        getObjectSize(argument, size, call.getDataLayout(), nullptr) && isUInt<32>(size)) {
      left = size;
    }
  }
  return ConstantDataArray::get(call.getContext(), ArrayRef(bytes));
}

}  // namespace

std::vector<DeviceSymbol> findDeviceSymbols(Module& module) {
  std::vector<DeviceSymbol> symbols;
  if (Function* registration = module.getFunction("__cuda_register_globals")) {
    for (Instruction& instruction : registration->getEntryBlock()) {
      auto* call = dyn_cast<CallInst>(&instruction);
      if (call == nullptr) continue;
      const StringRef callee = call->getCalledOperand()->getName();
      if (callee == "__cudaRegisterFunction") {
        addSymbol(symbols, call->getArgOperand(1), call->getArgOperand(3), nullptr);
      } else if (callee == "__cudaRegisterVar") {
        addSymbol(symbols, call->getArgOperand(1), call->getArgOperand(3), call->getArgOperand(5));
      }
    }
  }
  for (GlobalVariable& global : module.globals()) {
    if (global.getSection() != "llvm_offload_entries" || !global.hasInitializer()) continue;
    // Reserved, version, language, flags, address, name, size, data, auxiliary address.
    auto* entry = dyn_cast<ConstantStruct>(global.getInitializer());
    constexpr uint64_t kCudaLanguage = 2;
    if (entry == nullptr || entry->getNumOperands() < 7) continue;
    const auto* language = dyn_cast<ConstantInt>(entry->getOperand(2));
    if (language == nullptr || !language->equalsInt(kCudaLanguage)) continue;
    addSymbol(symbols, entry->getOperand(4), entry->getOperand(5), entry->getOperand(6));
  }
  return symbols;
}

HostTables::HostTables(Module& module, ArrayRef<DeviceSymbol> symbols, const DeviceIr& deviceIr,
                       const SystemFolders& system)
    : module_(module),
      system_(system),
      pointer_(PointerType::getUnqual(module.getContext())),
      null_(ConstantPointerNull::get(pointer_)) {
  const StringRef bitcode = deviceIr.bitcode != nullptr ? deviceIr.bitcode->getBuffer() : "";
  hostModule_ =
      define(ConstantStruct::getAnon(
                 {int32(abi::kVersion), int32(symbols.size()), string(module.getSourceFileName()),
                  symbolTable(symbols), cudartTable(), embed(bitcode), int64(bitcode.size()),
                  int32(deviceIr.architecture), int32(deviceIr.isRelocatable ? 1 : 0)}),
             kHostModuleName);
  appendToGlobalCtors(module, callWithModule("__cudamem_register_module", "cudamem.module_ctor"),
                      kConstructorPriority);
  appendToGlobalDtors(module, callWithModule("__cudamem_unregister_module", "cudamem.module_dtor"),
                      kConstructorPriority);
}

Constant* HostTables::frameFor(const CallBase& call, uint32_t flags) {
  return define(frameValue(call, flags), "cudamem.frame");
}

Constant* HostTables::siteFor(const CallBase& call, StringRef api, uint32_t flags) {
  GlobalVariable* site =
      define(ConstantStruct::getAnon(
                 {frameValue(call, flags), string(api), hostModule_, null_, variableBytesOf(call)}),
             "cudamem.site");
  site->setConstant(false);
  return site;
}

Constant* HostTables::frameValue(const CallBase& call, uint32_t flags) {
  SourceFrame frame;
  if (const DILocation* location = call.getDebugLoc()) frame = frameOf(*location, system_);
  if (frame.function.empty()) {
    StringRef name = call.getFunction()->getName();
    name.consume_front(kThunkPrefix);
    frame.function = demangle(name);
  }
  // Code without a line was made by the compiler, and is no place to send the user to.
  if (frame.isSystem || frame.line == 0) flags |= abi::kSystemFrame;
  return ConstantStruct::getAnon({string(frame.file), string(frame.function), int32(frame.line),
                                  int32(frame.column), int32(flags), int32(0)});
}

Constant* HostTables::symbolTable(ArrayRef<DeviceSymbol> symbols) {
  if (symbols.empty()) return null_;
  SmallVector<Constant*> rows;
  for (const DeviceSymbol& symbol : symbols) {
    rows.push_back(
        ConstantStruct::getAnon({symbol.host, string(symbol.deviceName), int64(symbol.sizeBytes),
                                 int32(static_cast<uint32_t>(symbol.kind)), int32(0)}));
  }
  return define(ConstantArray::get(ArrayType::get(rows.front()->getType(), rows.size()), rows),
                "cudamem.symbols");
}

Constant* HostTables::cudartTable() {
  const bool usesCudart = any_of(module_, [](const Function& function) {
    return function.isDeclaration() && !function.use_empty() && isCudartName(function.getName());
  });
  if (!usesCudart) return null_;

#define CUDAMEM_NAME(name) #name,
  static constexpr StringLiteral kNames[] = {CUDAMEM_CUDART_HELPERS(CUDAMEM_NAME)};
#undef CUDAMEM_NAME
  SmallVector<Constant*> helpers;
  for (const StringRef name : kNames) {
    GlobalValue* helper = module_.getNamedValue(name);
    // Weak, so that a program whose own function is called cudaSomething links without cudart.
    if (helper == nullptr) {
      helper = Function::Create(FunctionType::get(int32(0)->getType(), /*isVarArg=*/true),
                                GlobalValue::ExternalWeakLinkage, name, module_);
    }
    helpers.push_back(helper);
  }
  return define(ConstantArray::get(ArrayType::get(pointer_, helpers.size()), helpers),
                "cudamem.cudart");
}

Constant* HostTables::embed(StringRef bitcode) {
  if (bitcode.empty()) return null_;
  return define(ConstantDataArray::getString(module_.getContext(), bitcode, /*AddNull=*/false),
                "cudamem.device_ir");
}

Function* HostTables::callWithModule(StringRef entryPoint, StringRef name) {
  Type* none = Type::getVoidTy(module_.getContext());
  Function* function = Function::createWithDefaultAttr(
      FunctionType::get(none, /*isVarArg=*/false), GlobalValue::InternalLinkage, 0, name, &module_);
  function->setDoesNotThrow();
  IRBuilder<> builder(BasicBlock::Create(module_.getContext(), "", function));
  builder.CreateCall(module_.getOrInsertFunction(entryPoint, none, pointer_), hostModule_);
  builder.CreateRetVoid();
  return function;
}

GlobalVariable* HostTables::define(Constant* value, StringRef name) {
  return new GlobalVariable(module_, value->getType(), /*isConstant=*/true,
                            GlobalValue::PrivateLinkage, value, name);
}

Constant* HostTables::string(StringRef text) {
  Constant*& known = strings_[text];
  if (known == nullptr) {
    GlobalVariable* global =
        define(ConstantDataArray::getString(module_.getContext(), text), "cudamem.text");
    global->setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
    global->setAlignment(Align(1));
    known = global;
  }
  return known;
}

Constant* HostTables::int32(uint32_t value) {
  return ConstantInt::get(Type::getInt32Ty(module_.getContext()), value);
}

Constant* HostTables::int64(uint64_t value) {
  return ConstantInt::get(Type::getInt64Ty(module_.getContext()), value);
}

}  // namespace cudamem::pass
