// Computes, in the IR, the bounds that go with an address.
//
//   %p = load ptr, ptr %slot    ->   %p = load ptr, ptr %slot
//                                    {%p.base, %p.size} = call @__cudamem_lookup(%directory, %p)
//   %q = select %c, %p, @tile   ->   %q.size = select %c, %p.size, 128     and so for the base
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/IRBuilder.h>

#include "abi/variants.h"
#include "analysis/pointer_origin.h"
#include "image/sites.h"
#include "ir/checked_calls.h"
#include "ir/options.h"

namespace cudamem::pass {

struct CheckedFunction {
  llvm::Function& function;
  const DeviceOptions& options;
  // Empty for a checked version, whose caller passes it bounds: see ir/checked_calls.h.
  std::optional<abi::Variant> variant;
  KernelRoots* roots = nullptr;  // Null unless it is a kernel.
  uint32_t kernelId = 0;
  bool isWhollyProved = false;
  bool needsSimpleChecks = false;  // It has too many: see variants/check_budget.h.
  llvm::Value* scope = nullptr;    // See scopes.h.
  // Where any one thread may go that has changed nothing yet: see restarts.h.
  llvm::BasicBlock* restart = nullptr;
  bool restartsGathers = false;

  // Then the last parameter is an abi::LaunchHeader and the roots' bounds.
  [[nodiscard]] bool takesBounds() const { return variant && abi::infoOf(*variant).takesBounds; }
  [[nodiscard]] bool isLean() const { return variant == abi::Variant::Lean; }
  [[nodiscard]] bool isCallee() const { return !variant; }
};

// An address of any space or form as a generic one in an i64.
llvm::Value* genericAddress(llvm::IRBuilderBase& builder, llvm::Value* address, abi::Space space);

// Emits each root's bounds once, right after the root, and carries them through phis and selects.
class BoundsBuilder {
 public:
  BoundsBuilder(const CheckedFunction& checked, PointerOrigins& origins, SiteTable& sites);

  BoundsValues boundsOf(llvm::Value* address, abi::Space space);
  // What the host has passed for one of the kernel's roots.
  BoundsValues boundsOfParameter(uint32_t rootIndex);

  // Looks in the table's common cases only, and gives whether the root is there and so aligned.
  // The caller must see to it that the root is followed only if it is.
  llvm::Value* lookUpQuickly(llvm::Value* root, llvm::Align alignment, llvm::Instruction& point);

  // The generic address of a variable. Taking that of a kernel's by-value parameter would copy it
  // to local memory, so it has a stand-in.
  llvm::Value* variableAddress(llvm::Value* root);
  uint32_t variableNumber(llvm::Value* root);

  // The two ends of a window, which the host passes to Lean and Full. Nothing if it cannot.
  std::optional<std::pair<llvm::Value*, llvm::Value*>> window(const abi::WindowInfo& info);

  llvm::Value* launchTag();
  llvm::Value* caller();
  llvm::Value* depth();
  [[nodiscard]] llvm::Value* scope() const { return checked_.scope; }
  // The innermost call in user code, as the function that `call` calls sees it.
  llvm::Value* callerAt(const llvm::Instruction& call);

 private:
  BoundsValues follow(llvm::Value* address, abi::Space space);
  // Lets Lean run only if the roots whose sizes go into this one have bounds.
  void relyOn(llvm::Value* size);
  BoundsValues boundsOfRoot(llvm::Value* root, abi::Space space);
  BoundsValues boundsOfJoin(llvm::Value* join, abi::Space space);
  BoundsValues boundsOfPart(llvm::Value* part);
  BoundsValues boundsOfExpired(llvm::CallInst& mark);
  BoundsValues boundsOfWatched(llvm::CallInst& mark);
  BoundsValues boundsOfRemote(llvm::Value* mapping);
  BoundsValues resultOf(llvm::Value* call);
  BoundsValues lookUp(llvm::Value* root, abi::Space space);
  llvm::Value* loadFromLaunch(uint64_t offsetBytes, unsigned bits = 64);
  llvm::Value* directory();
  void moveAfter(llvm::Value* value);

  const CheckedFunction& checked_;
  PointerOrigins& origins_;
  SiteTable& sites_;
  llvm::IRBuilder<> builder_;
  llvm::DenseMap<llvm::Value*, BoundsValues> known_;
  llvm::DenseMap<uint64_t, llvm::Value*> launchWords_;
  llvm::DenseMap<llvm::Value*, uint32_t> rootOfSize_;
  llvm::SmallPtrSet<llvm::Value*, 16> reliedOn_;
  llvm::Value* directory_ = nullptr;
};

// The call that lookUpQuickly made for this root, or null.
llvm::CallInst* quickLookupOf(llvm::Value* root);
llvm::Align alignmentTestedBy(const llvm::CallInst& quickLookup);

// Moves each lookup down to where it is first needed, but not into a loop: a loaded pointer is
// often null, or not followed at all.
void sinkLookups(llvm::Function& function);

}  // namespace cudamem::pass
