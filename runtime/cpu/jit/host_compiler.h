// Optimises host IR and turns it into code in this process, with LLVM's ORC.
#pragma once

#include <llvm/IR/Module.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace llvm {
class TargetMachine;
namespace orc {
class LLJIT;
}  // namespace orc
}  // namespace llvm

namespace cudamem::cpu {

// Not thread-safe. Its code lasts as long as it does. Every failure throws Unsupported.
class HostCompiler {
 public:
  HostCompiler();
  ~HostCompiler();

  // Gives the module the host's triple and layout.
  void claim(llvm::Module& module) const;
  // `pipeline` is written as for `opt -passes`.
  void optimise(llvm::Module& module, llvm::StringRef pipeline) const;
  // Returns the functions' addresses.
  std::vector<uint64_t> compile(llvm::Module& module, llvm::ArrayRef<llvm::Function*> functions);

 private:
  std::unique_ptr<llvm::TargetMachine> target_;
  std::unique_ptr<llvm::orc::LLJIT> jit_;
  uint64_t lastSymbol_ = 0;
};

}  // namespace cudamem::cpu
