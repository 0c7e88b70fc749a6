#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>

#include "analysis/accesses.h"
#include "fuzzer.h"

using namespace cudamem;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  llvm::LLVMContext context;
  llvm::Module module("fuzzer", context);
  llvm::IRBuilder<> builder(context);
  auto* type = llvm::FunctionType::get(
      builder.getInt32Ty(),
      {builder.getPtrTy(), builder.getInt32Ty(), builder.getInt64Ty(), builder.getFloatTy()},
      false);
  auto* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, "f", module);
  builder.SetInsertPoint(llvm::BasicBlock::Create(context, "", function));
  llvm::CallInst* call = builder.CreateCall(
      llvm::InlineAsm::get(type, test::asText(data, size), "=r,l,r,l,f", /*hasSideEffects=*/true),
      llvm::to_vector_of<llvm::Value*>(llvm::make_pointer_range(function->args())));
  builder.CreateRet(call);

  pass::mustStayConverged(*call);
  for (const pass::Access& access : pass::accessesOf(*call).list) {
    test::require(
        access.addressOperand < call->arg_size() && access.address()->getType()->isIntOrPtrTy(),
        "an address is one of the call's integers or pointers");
    test::require(access.sizeBytes != nullptr && access.sizeBytes->getType()->isIntegerTy(),
                  "a size is an integer");
  }
  return 0;
}
