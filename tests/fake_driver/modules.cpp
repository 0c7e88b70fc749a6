// The fake driver's modules and libraries. A library is its own module, and a kernel its function.

#include <elf.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "abi/image.h"
#include "fake_driver.h"

using namespace cudamem::fake;
using Origin = CUmod_st::Origin;

constexpr size_t kMostVariables = 16;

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
  auto* made =
      new CUmod_st{Origin::Rewriter, {}, {{cudamem::abi::kStateSymbol, std::vector<std::byte>(8)}}};
  if (const size_t table = text.find(cudamem::abi::kGlobalsPrefix);
      table != std::string_view::npos) {
    const std::string name(text.substr(table, text.find('[', table) - table));
    made->globals[name].resize(kMostVariables * sizeof(cudamem::abi::GlobalInfo));
  }
  return answer(module, made);
}
CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option*, void**, unsigned,
                           CUlibraryOption*, void**, unsigned) {
  return cuModuleLoadData(reinterpret_cast<CUmodule*>(library), image);
}
CUresult cuLinkCreate(unsigned, CUjit_option*, void**, CUlinkState* link) {
  auto* cubin = new Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3},
                               .e_shoff = sizeof(Elf64_Ehdr)};
  return answer(link, reinterpret_cast<CUlinkState>(cubin));
}
CUresult cuLinkAddData(CUlinkState, CUjitInputType, void*, size_t, const char*, unsigned,
                       CUjit_option*, void**) {
  return CUDA_SUCCESS;
}
CUresult cuLinkAddFile(CUlinkState, CUjitInputType, const char*, unsigned, CUjit_option*, void**) {
  return CUDA_SUCCESS;
}
CUresult cuLinkComplete(CUlinkState link, void** cubin, size_t* sizeBytes) {
  answer(cubin, link);
  return answer(sizeBytes, sizeof(Elf64_Ehdr));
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
  // A program has any variable whose name begins so.
  if (module->origin == Origin::Program && std::string_view(name).starts_with("variable"))
    module->globals[name].resize(sizeof(uint64_t));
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
