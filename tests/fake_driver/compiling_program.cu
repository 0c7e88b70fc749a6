// compiling_program HOW SOURCE...
//
// Compiles each source with NVRTC, links the cubins as HOW says, and launches the kernel `fill`.

#include <cuda.h>
#include <nvJitLink.h>
#include <nvrtc.h>

#include <string>

std::string compile(const char* source, bool isRelocatable) {
  const char* options[] = {"-arch=sm_90", "-rdc=true"};
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, source, "source.cu", 0, nullptr, nullptr);
  nvrtcCompileProgram(program, isRelocatable ? 2 : 1, options);
  size_t sizeBytes = 0;
  nvrtcGetCUBINSize(program, &sizeBytes);
  std::string cubin(sizeBytes, '\0');
  nvrtcGetCUBIN(program, cubin.data());
  nvrtcDestroyProgram(&program);
  return cubin;
}

std::string link(const char* option, char** sources) {
  const char* options[] = {"-arch=sm_90", option};
  nvJitLinkHandle handle = nullptr;
  nvJitLinkCreate(&handle, 2, options);
  for (; *sources != nullptr; ++sources) {
    const std::string cubin = compile(*sources, true);
    nvJitLinkAddData(handle, NVJITLINK_INPUT_CUBIN, cubin.data(), cubin.size(), "part");
  }
  nvJitLinkComplete(handle);
  size_t sizeBytes = 0;
  nvJitLinkGetLinkedCubinSize(handle, &sizeBytes);
  std::string cubin(sizeBytes, '\0');
  nvJitLinkGetLinkedCubin(handle, cubin.data());
  nvJitLinkDestroy(&handle);
  return cubin;
}

int main(int /*argc*/, char** argv) {
  const std::string cubin =
      argv[1] == std::string("whole") ? compile(argv[2], false) : link(argv[1], argv + 2);
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  CUdeviceptr argument = 0xa;
  void* params[] = {&argument};
  cuInit(0);
  cuCtxCreate(&context, nullptr, 0, 0);
  cuModuleLoadData(&module, cubin.data());
  cuModuleGetFunction(&kernel, module, "fill");
  return cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, params, nullptr);
}
