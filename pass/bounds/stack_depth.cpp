#include "bounds/stack_depth.h"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/CallGraph.h>
#include <llvm/IR/InstIterator.h>

#include "abi/checks.h"
#include "bounds/device_library.h"
#include "bounds/fused_multiplies.h"
#include "bounds/guards.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr char kCycleAttribute[] = "cudamem-cycle";
constexpr char kChargeAttribute[] = "cudamem-charged-bytes";
constexpr unsigned kReturnAddressBytes = 8;

void addIndirectCalls(CallGraph& graph) {
  Module& module = graph.getModule();
  const auto targets = to_vector(make_filter_range(
      make_pointer_range(module), [](const Function* each) { return each->hasAddressTaken(); }));
  for (Function& caller : module) {
    for (Instruction& instruction : instructions(caller)) {
      auto* call = dyn_cast<CallInst>(&instruction);
      if (call == nullptr || !call->isIndirectCall()) continue;
      for (Function* target : targets) {
        if (target->getFunctionType() == call->getFunctionType() && !isKernel(*target))
          graph[&caller]->addCalledFunction(call, graph[target]);
      }
    }
  }
}

// An optimiser lets variables share their memory.
uint64_t leastFrameOf(const Function& function, const DeviceOptions& options) {
  uint64_t bytes = 0;
  for (const Instruction& instruction : function.getEntryBlock()) {
    const auto* slot = dyn_cast<AllocaInst>(&instruction);
    if (slot == nullptr || !slot->getAllocatedType()->isAggregateType()) continue;
    const uint64_t own =
        slot->getAllocationSize(function.getDataLayout()).value_or(TypeSize::getZero());
    bytes = options.isOptimised() ? std::max(bytes, own) : bytes + own;
  }
  return kReturnAddressBytes + bytes;
}

bool isRecursiveCall(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  const Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
  return callee != nullptr && isCheckedVersion(*callee) &&
         callee->getFnAttribute(kCycleAttribute) ==
             instruction.getFunction()->getFnAttribute(kCycleAttribute);
}

}  // namespace

SmallVector<Function*> markRecursion(Module& module) {
  CallGraph graph(module);
  addIndirectCalls(graph);
  SmallVector<Function*> recursive;
  for (auto cycle = scc_begin(&graph); !cycle.isAtEnd(); ++cycle) {
    if (!cycle.hasCycle()) continue;
    const std::string number = std::to_string(recursive.size());
    for (const CallGraphNode* node : *cycle) {
      Function* function = node->getFunction();
      if (function == nullptr || function->isDeclaration() || isKernel(*function)) continue;
      function->addFnAttr(kCycleAttribute, number);
      recursive.push_back(function);
    }
  }
  return recursive;
}

bool isRecursive(const Function& function) { return function.hasFnAttribute(kCycleAttribute); }

void chargeFrame(Function& recursive, std::optional<unsigned> measuredBytes,
                 const DeviceOptions& options) {
  // The limit may have been chosen for nvcc's code, whose frames can be a little smaller.
  const uint64_t bytes = measuredBytes ? *measuredBytes * 3 / 4 : leastFrameOf(recursive, options);
  recursive.addFnAttr(kChargeAttribute, std::to_string(bytes));
}

unsigned chargedBytesOf(const Function& function) {
  return function.getFnAttributeAsParsedInteger(kChargeAttribute);
}

void guardRecursiveCalls(Function& function, BoundsBuilder& bounds, const SourceMarks& marks,
                         SiteTable& sites) {
  if (!isCheckedVersion(function) || chargedBytesOf(function) == 0) return;
  const auto calls =
      to_vector(make_filter_range(make_pointer_range(instructions(function)),
                                  [](const Instruction* each) { return isRecursiveCall(*each); }));
  for (Instruction* instruction : calls) {
    auto& call = cast<CallInst>(*instruction);
    const AccessFacts facts = marks.factsOf(call);
    // A wrapper of ours has no line, and no frame in the program.
    if (facts.isExempt || !call.getDebugLoc()) continue;
    fuseMultiplies(*call.getParent());
    IRBuilder<> builder(&call);
    Value* next = builder.CreateAdd(bounds.depth(),
                                    builder.getInt64(abi::makeDepth(1, chargedBytesOf(function))));
    call.setArgOperand(firstAddedParameter(*call.getCalledFunction()) + kDepthPart, next);
    performOnlyIf(call,
                  callLibrary(builder, LibraryFunction::Descend,
                              {next, builder.getInt32(sites.addSite({.place = facts.places[0]})),
                               bounds.launchTag(), bounds.caller()}));
  }
}

}  // namespace cudamem::pass
