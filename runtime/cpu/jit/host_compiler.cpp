#include "cpu/jit/host_compiler.h"

#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>

#include "cpu/jit/emitter.h"

using namespace llvm;

namespace cudamem::cpu {
namespace {

void check(Error error) {
  if (error) throw Unsupported("code that LLVM refuses: " + toString(std::move(error)));
}

template <class T>
T check(Expected<T> value) {
  if (!value) check(value.takeError());
  return std::move(*value);
}

}  // namespace

HostCompiler::HostCompiler() {
  InitializeNativeTarget();
  InitializeNativeTargetAsmPrinter();
  orc::JITTargetMachineBuilder host = check(orc::JITTargetMachineBuilder::detectHost());
  host.setRelocationModel(Reloc::PIC_).setCodeModel(CodeModel::Small);
  host.setCodeGenOptLevel(CodeGenOptLevel::Less);
  target_ = check(host.createTargetMachine());
  jit_ = check(orc::LLJITBuilder()
                   .setJITTargetMachineBuilder(host)
                   .setPlatformSetUp(orc::setUpInactivePlatform)
                   .create());
  // The code generator calls into these, and a program that loaded us locally may not show them.
  for (const char* library : {"libm.so.6", "libgcc_s.so.1"}) {
    jit_->getMainJITDylib().addGenerator(
        check(orc::DynamicLibrarySearchGenerator::Load(library, '\0')));
  }
}

HostCompiler::~HostCompiler() = default;

void HostCompiler::claim(Module& module) const {
  module.setTargetTriple(target_->getTargetTriple());
  module.setDataLayout(target_->createDataLayout());
}

void HostCompiler::optimise(Module& module, StringRef pipeline) const {
  std::string problem;
  raw_string_ostream stream(problem);
  bool hasBadLines = false;
  if (verifyModule(module, &stream, &hasBadLines)) check(createStringError(problem));

  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PipelineTuningOptions tuning;
  tuning.LoopUnrolling = false;  // Device code has been unrolled enough.
  PassBuilder builder(target_.get(), tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  ModulePassManager passes;
  check(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

std::vector<uint64_t> HostCompiler::compile(Module& module, ArrayRef<Function*> functions) {
  std::vector<std::string> names;
  for (Function* function : functions) {
    function->setName(function->getName() + ".cudamem" + Twine(++lastSymbol_));
    names.push_back(function->getName().str());
  }
  check(jit_->addObjectFile(check(orc::SimpleCompiler(*target_)(module))));
  std::vector<uint64_t> addresses;
  addresses.reserve(names.size());
  for (const std::string& name : names) addresses.push_back(check(jit_->lookup(name)).getValue());
  return addresses;
}

}  // namespace cudamem::cpu
