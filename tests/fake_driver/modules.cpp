// The fake driver's modules and libraries. A library is its own module, and a kernel its function.

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "abi/image.h"
#include "fake_driver.h"

using namespace cudamem::fake;
using Origin = CUmod_st::Origin;

void cudamem::fake::noteRun(CUfunction function, void** params) {
  if (function->module->origin == Origin::BuiltIn) return;
  std::printf("%s %s(%llx)\n",
              function->module->origin == Origin::Rewriter ? "checked" : "original",
              function->name.c_str(), *static_cast<unsigned long long*>(params[0]));
}

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
CUresult cuModuleLoad(CUmodule* module, const char*) {
  return answer(module, new CUmod_st{Origin::Program});
}
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const std::string_view text = static_cast<const char*>(image);
  if (text.find(cudamem::abi::kStateSymbol) == std::string_view::npos)
    return cuModuleLoad(module, "");
  const char* newest = std::getenv("FAKE_NEWEST_PTX");
  if (newest != nullptr && text.substr(std::string_view(".version ").size(), 3) > newest)
    return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  return answer(
      module, new CUmod_st{
                  Origin::Rewriter, {}, {{cudamem::abi::kStateSymbol, std::vector<std::byte>(8)}}});
}
CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option*, void**, unsigned,
                           CUlibraryOption*, void**, unsigned) {
  return cuModuleLoadData(reinterpret_cast<CUmodule*>(library), image);
}
CUresult cuModuleUnload(CUmodule) { return CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  if (module->origin != Origin::BuiltIn) {
    module->functions.insert({name,
                              {name,
                               module,
                               {{CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
                                {CU_FUNC_ATTRIBUTE_NUM_REGS, 16},
                                {CU_FUNC_ATTRIBUTE_PTX_VERSION, 90},
                                {CU_FUNC_ATTRIBUTE_BINARY_VERSION, 90}}}});
  }
  const auto found = module->functions.find(name);
  return found != module->functions.end() ? answer(function, &found->second) : CUDA_ERROR_NOT_FOUND;
}
CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  const auto found = module->globals.find(name);
  if (found == module->globals.end()) return CUDA_ERROR_NOT_FOUND;
  answer(address, reinterpret_cast<CUdeviceptr>(found->second.data()));
  return answer(bytes, found->second.size());
}
CUresult cuModuleGetFunctionCount(unsigned* count, CUmodule) { return answer(count, 0); }
CUresult cuModuleEnumerateFunctions(CUfunction*, unsigned, CUmodule) { return CUDA_SUCCESS; }
CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  return cuModuleGetFunction(reinterpret_cast<CUfunction*>(kernel),
                             reinterpret_cast<CUmodule>(library), name);
}
CUresult cuKernelGetFunction(CUfunction*, CUkernel) { return CUDA_ERROR_INVALID_HANDLE; }
CUresult cuKernelGetLibrary(CUlibrary*, CUkernel) { return CUDA_ERROR_INVALID_HANDLE; }
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
