#include "bounds/device_library.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <array>

#include "abi/image.h"
#include "analysis/accesses.h"

// The build compiles runtime/device/library.cu to the file that this names.
asm(".pushsection .rodata\n"
    ".balign 4\n"
    "cudamemLibraryBegin: .incbin \"" CUDAMEM_DEVICE_LIBRARY
    "\"\n"
    "cudamemLibraryEnd:\n"
    ".popsection");
extern "C" __attribute__((visibility("hidden"))) const char cudamemLibraryBegin[],
    cudamemLibraryEnd[];

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr char kLibraryAttribute[] = "cudamem-library";
constexpr char kDirectSuffix[] = "$direct";
// In the order of LibraryFunction.
constexpr std::array kNames{"__cudamem_directory",
                            "__cudamem_find",
                            "__cudamem_lookup",
                            "__cudamem_narrow",
                            "__cudamem_expire",
                            "__cudamem_leave",
                            "__cudamem_watches",
                            "__cudamem_poison",
                            "__cudamem_watch",
                            "__cudamem_map",
                            "__cudamem_stamp",
                            "__cudamem_exit_sign",
                            "__cudamem_peek",
                            "__cudamem_judge_exit",
                            "__cudamem_report",
                            "__cudamem_judge",
                            "__cudamem_judge_tile",
                            "__cudamem_tile_bytes",
                            "__cudamem_has_bad_textures",
                            "__cudamem_judge_texture",
                            "__cudamem_trap",
                            "__cudamem_descend",
                            "__cudamem_malloc",
                            "__cudamem_free"};

StringRef nameOf(LibraryFunction which) { return kNames.at(static_cast<size_t>(which)); }

std::unique_ptr<Module> loadLibrary(const Module& user, uint64_t moduleId) {
  const MemoryBufferRef bitcode(
      StringRef(cudamemLibraryBegin, cudamemLibraryEnd - cudamemLibraryBegin), "cudamem");
  std::unique_ptr<Module> library = cantFail(parseBitcodeFile(bitcode, user.getContext()));
  library->setDataLayout(user.getDataLayout());
  library->setTargetTriple(user.getTargetTriple());
  while (!library->named_metadata_empty()) {
    library->eraseNamedMetadata(&*library->named_metadata_begin());
  }
  for (const char* name : {"llvm.used", "llvm.compiler.used"}) {
    if (GlobalVariable* list = library->getNamedGlobal(name)) list->eraseFromParent();
  }
  Function* idFunction = library->getFunction("__cudamem_module_id");
  for (User* call : make_early_inc_range(idFunction->users())) {
    call->replaceAllUsesWith(ConstantInt::get(call->getType(), moduleId));
    cast<Instruction>(call)->eraseFromParent();
  }
  for (Function& function : *library) {
    if (function.isDeclaration()) continue;
    function.removeFnAttr("target-cpu");
    function.removeFnAttr("target-features");
    function.setNotConvergent();
    function.addFnAttr(kLibraryAttribute);
  }
  return library;
}

}  // namespace

void linkDeviceLibrary(Module& module, uint64_t moduleId) {
  Type* longWord = Type::getInt64Ty(module.getContext());
  auto* state = new GlobalVariable(module, longWord, false, GlobalValue::WeakAnyLinkage,
                                   ConstantInt::get(longWord, 0), abi::kStateSymbol, nullptr,
                                   GlobalValue::NotThreadLocal, kGlobalSpace, true);
  state->setAlignment(Align(sizeof(uint64_t)));
  if (Linker::linkModules(module, loadLibrary(module, moduleId))) {
    reportFatalInternalError("cudamem: cannot link the device library");
  }
  for (Function& function : module) {
    if (function.hasFnAttribute(kLibraryAttribute)) {
      function.setLinkage(GlobalValue::InternalLinkage);
    }
  }
}

CallInst* callLibrary(IRBuilderBase& builder, LibraryFunction which, ArrayRef<Value*> arguments) {
  Function* function = builder.GetInsertBlock()->getModule()->getFunction(nameOf(which));
  CallInst* call = builder.CreateCall(function, arguments);
  call->setAttributes(function->getAttributes().removeFnAttributes(builder.getContext()));
  call->setNoSanitizeMetadata();
  // A kernel may keep what it has learnt of a pointer for as long as it runs.
  using enum LibraryFunction;
  if (is_contained({Directory, HasBadTextures, Find, Lookup, Narrow, Expire, Watch, Map, ExitSign},
                   which)) {
    call->setDoesNotAccessMemory();
    call->addFnAttr(Attribute::WillReturn);
  }
  return call;
}

bool callsLibrary(const Module& module, LibraryFunction which) {
  return any_of(module.getFunction(nameOf(which))->users(), IsaPred<CallInst>);
}

bool isLibraryCall(const CallBase& call) { return call.hasFnAttr(kLibraryAttribute); }

bool isCallTo(const Value& value, LibraryFunction which) {
  const auto* call = dyn_cast<CallInst>(&value);
  return call != nullptr &&
         call->getCalledOperand()->getName().split(kDirectSuffix).first == nameOf(which);
}

void finishDeviceLibrary(Module& module, HotFunctions hot) {
  for (bool removed = true; removed;) {
    removed = false;
    for (Function& function : make_early_inc_range(module)) {
      if (!function.hasFnAttribute(kLibraryAttribute)) continue;
      function.removeDeadConstantUsers();
      if (hot == HotFunctions::Inline && !function.hasFnAttribute(Attribute::NoInline)) {
        for (User* call : make_early_inc_range(function.users())) {
          InlineFunctionInfo info;
          InlineFunction(*cast<CallBase>(call), info);
        }
      }
      if (!function.use_empty()) continue;
      function.eraseFromParent();
      removed = true;
    }
  }
  for (const char* name : {"malloc", "free"}) {
    Function* function = module.getFunction(name);
    if (function != nullptr && function->isDeclaration() && function->use_empty()) {
      function->eraseFromParent();
    }
  }
}

void callDirectCopies(Function& caller) {
  for (Instruction& instruction : instructions(caller)) {
    auto* call = dyn_cast<CallInst>(&instruction);
    if (call == nullptr || !isLibraryCall(*call)) continue;
    Function* original = call->getCalledFunction();
    const std::string name = (original->getName() + kDirectSuffix).str();
    Function* copy = caller.getParent()->getFunction(name);
    if (copy == nullptr) {
      ValueToValueMapTy map;
      copy = CloneFunction(original, map);
      copy->setName(name);
      callDirectCopies(*copy);
    }
    call->setCalledFunction(copy);
  }
}

void isolateSlowCalls(Module& module) {
  for (Function& function : module) {
    const StringRef name = function.getName();
    if (!function.hasFnAttribute(kLibraryAttribute) || name == nameOf(LibraryFunction::Report) ||
        name == nameOf(LibraryFunction::Trap) || name.ends_with(kDirectSuffix) ||
        function.use_empty()) {
      continue;
    }
    const SmallVector<User*> calls(function.users());
    auto* pointer = new GlobalVariable(module, function.getType(), false,
                                       GlobalValue::InternalLinkage, &function, name + "_address",
                                       nullptr, GlobalValue::NotThreadLocal, kGlobalSpace, true);
    for (User* user : calls) {
      auto* call = cast<CallInst>(user);
      call->setCalledOperand(IRBuilder<>(call).CreateLoad(function.getType(), pointer, true));
    }
  }
}

}  // namespace cudamem::pass
