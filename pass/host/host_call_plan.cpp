#include "host/host_call_plan.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "abi/entry_points.h"
#include "ir/source_frames.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

bool hasApiPrefix(StringRef name, StringRef prefix) {
  return name.consume_front(prefix) && !name.empty() && isUpper(name.front());
}

// The runtime supplies or observes these itself, and needs only the stack.
bool isPoolMark(const Function& function) {
  return function.getName().starts_with("cudamem_pool_") || function.getName().contains("nvtxMem");
}

// Looks through aliases, as which clang emits most constructors and destructors.
Function* calleeOf(const CallBase& call) {
  return dyn_cast<Function>(call.getCalledOperand()->stripPointerCastsAndAliases());
}

bool isSystemFunction(const Function& function, const SystemFolders& system) {
  if (function.getName().starts_with(kThunkPrefix)) return true;
  const DISubprogram* info = function.getSubprogram();
  return info != nullptr && system.hold(info->getFilename());
}

// Follows a result through local variables, without regard to the order of their assignments.
uint32_t resultFlags(const CallBase& call) {
  if (!call.getType()->isIntegerTy(32)) return 0;
  uint32_t flags = abi::kResultDiscarded;
  SmallSetVector<const Value*, 8> copies;
  copies.insert(&call);
  for (size_t next = 0; next < copies.size(); ++next) {
    for (const User* user : copies[next]->users()) {
      if (isa<ReturnInst>(user)) {
        flags = abi::kResultReturned;
      } else if (isa<PHINode>(user)) {
        copies.insert(user);
      } else if (const auto* store = dyn_cast<StoreInst>(user)) {
        const auto* variable = dyn_cast<AllocaInst>(store->getPointerOperand());
        if (variable == nullptr || !isAllocaPromotable(variable)) return 0;
        for (const User* access : variable->users()) {
          if (isa<LoadInst>(access)) copies.insert(access);
        }
      } else {
        return 0;
      }
    }
  }
  return flags;
}

class Planner {
 public:
  Planner(Module& module, const SystemFolders& system) : module_(module), system_(system) {
    for (Function& function : module) {
      if (isCudaFunction(function) || isLaunchStub(function) || isPoolMark(function)) {
        reaching_.insert(&function);
      }
      for (Instruction& instruction : instructions(function)) {
        auto* call = dyn_cast<CallBase>(&instruction);
        if (call == nullptr || call->isInlineAsm()) continue;
        if (Function* callee = calleeOf(*call)) {
          callers_[callee].push_back(&function);
          if (callee->getName() == "__cudaPushCallConfiguration") launching_.insert(&function);
        } else {
          indirectCallers_[call->getFunctionType()].push_back(&function);
        }
      }
    }
    for (size_t next = 0; next < reaching_.size(); ++next) addCallersOf(*reaching_[next]);
  }

  std::vector<FunctionCalls> plan() {
    std::vector<FunctionCalls> result;
    for (Function& function : module_) {
      if (!reaching_.contains(&function)) continue;
      FunctionCalls calls = callsIn(function);
      if (!calls.apiCalls.empty() || !calls.framedCalls.empty()) result.push_back(std::move(calls));
    }
    return result;
  }

 private:
  void addCallersOf(Function& function) {
    reaching_.insert_range(callers_.lookup(&function));
    // Frames around every indirect call would slow the program down. They are needed only where
    // the callee has no line of the user's to show, as when cudaFree is a smart pointer's deleter.
    if (!isLaunchStub(function) && isSystemFunction(function, system_) &&
        function.hasAddressTaken() && indirectTypes_.insert(function.getFunctionType()).second) {
      reaching_.insert_range(indirectCallers_.lookup(function.getFunctionType()));
    }
  }

  [[nodiscard]] bool isTracked(const CallBase& call) const {
    if (call.isInlineAsm() || call.isMustTailCall()) return false;
    if (Function* callee = calleeOf(call)) return reaching_.contains(callee);
    // It may be a launch through a pointer to a kernel.
    return (call.getType()->isVoidTy() && launching_.contains(call.getFunction())) ||
           indirectTypes_.contains(call.getFunctionType());
  }

  // The runtime takes the frame below a returned result for its receiver. That holds only if the
  // callee has no way out that leaves no frame.
  bool tracksEveryCall(const Function* function) {
    if (function == nullptr || function->isDeclaration()) return false;
    auto [known, isNew] = tracksEveryCall_.try_emplace(function);
    if (isNew) {
      known->second = all_of(instructions(*function), [&](const Instruction& instruction) {
        const auto* call = dyn_cast<CallBase>(&instruction);
        return call == nullptr || isa<IntrinsicInst>(call) || isTracked(*call);
      });
    }
    return known->second;
  }

  FunctionCalls callsIn(Function& function) {
    FunctionCalls calls{.function = &function};
    for (Instruction& instruction : instructions(function)) {
      auto* call = dyn_cast<CallBase>(&instruction);
      if (call == nullptr || !isTracked(*call)) continue;
      const Function* callee = calleeOf(*call);
      if (callee == nullptr || !isCudaFunction(*callee)) {
        calls.framedCalls.push_back({call, tracksEveryCall(callee) ? resultFlags(*call) : 0});
      } else if (call->getType()->isIntegerTy(32)) {
        // A stub drops the result, but the program gets it from cudaGetLastError.
        const uint32_t flags = isLaunchStub(function) ? abi::kSystemFrame : resultFlags(*call);
        calls.apiCalls.push_back({call, flags});
      }
    }
    return calls;
  }

  Module& module_;
  const SystemFolders& system_;
  DenseMap<Function*, SmallVector<Function*, 2>> callers_;
  DenseMap<FunctionType*, SmallVector<Function*, 2>> indirectCallers_;
  SetVector<Function*> reaching_;  // CUDA functions, and those that can lead to one.
  SmallPtrSet<FunctionType*, 8> indirectTypes_;
  SmallPtrSet<const Function*, 8> launching_;  // Those with a <<<>>> in them.
  DenseMap<const Function*, bool> tracksEveryCall_;
};

}  // namespace

bool isLaunchStub(const Function& function) { return function.getName().contains(kStubPrefix); }

bool isCudartName(StringRef name) {
  return hasApiPrefix(name, "cuda") || hasApiPrefix(name, "__cuda");
}

bool isCudaFunction(const Function& function) {
  if (!function.isDeclaration() || !function.getReturnType()->isIntegerTy(32)) return false;
  const StringRef name = function.getName();
  if (name == "__cudaPushCallConfiguration" || name == kPopConfiguration) return true;
  static constexpr StringLiteral kPrefixes[] = {"cuda",   "cu",       "cublas",   "cudnn", "cufft",
                                                "curand", "cusparse", "cusolver", "nccl"};
  return any_of(kPrefixes, [&](StringRef prefix) { return hasApiPrefix(name, prefix); });
}

std::vector<FunctionCalls> planHostCalls(Module& module, const SystemFolders& system) {
  return Planner(module, system).plan();
}

}  // namespace cudamem::pass
