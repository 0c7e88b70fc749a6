// driver_program HOW FILE KERNEL STEP...
//
// Loads an image as HOW says, and takes the steps with its kernel. The fake driver prints what
// runs. To `link`, FILE is a list with commas.

#include <cuda.h>
#include <cudamem.h>
#include <dlfcn.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <span>
#include <sstream>
#include <string>

namespace {

void require(bool holds, const char* what) {
  if (holds) return;
  std::printf("broken: %s\n", what);
  std::exit(1);
}

std::string contentOf(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// The first as data, and the others as files.
void* link(const char* paths) {
  CUlinkState state = nullptr;
  cuLinkCreate(0, nullptr, nullptr, &state);
  std::istringstream list(paths);
  std::string path;
  std::getline(list, path, ',');
  std::string first = contentOf(path);
  cuLinkAddData(state, CU_JIT_INPUT_PTX, first.data(), first.size(), "", 0, nullptr, nullptr);
  while (std::getline(list, path, ','))
    cuLinkAddFile(state, CU_JIT_INPUT_OBJECT, path.c_str(), 0, nullptr, nullptr);
  void* cubin = nullptr;
  cuLinkComplete(state, &cubin, nullptr);
  return cubin;
}

CUfunction load(const std::string& how, const char* path, const char* name) {
  std::string image = contentOf(path);
  CUmodule module = nullptr;
  if (how == "file") {
    cuModuleLoad(&module, path);
  } else if (how == "link") {
    cuModuleLoadData(&module, link(path));
  } else if (how == "library") {
    cuLibraryLoadData(reinterpret_cast<CUlibrary*>(&module), image.data(), nullptr, nullptr, 0,
                      nullptr, nullptr, 0);
  } else {
    cuModuleLoadData(&module, image.data());
  }
  std::ranges::fill(image, '?');
  CUfunction function = nullptr;
  cuModuleGetFunction(&function, module, name);
  return function;
}

void launch(decltype(&cuLaunchKernel) call, CUfunction kernel, CUdeviceptr argument) {
  void* params[] = {&argument};
  require(call(kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, params, nullptr) == CUDA_SUCCESS,
          "a launch works");
}

// As cudart finds the driver.
decltype(&cuLaunchKernel) lookUpLaunch() {
  auto* lookUp = reinterpret_cast<decltype(&cuGetProcAddress)>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2"));
  void* function = nullptr;
  lookUp("cuLaunchKernel", &function, CUDA_VERSION, 0, nullptr);
  return reinterpret_cast<decltype(&cuLaunchKernel)>(function);
}

CUgraph addConditionalBody(CUgraph graph) {
  CUgraphNodeParams params{.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
  params.conditional.size = 1;
  CUgraphNode node = nullptr;
  cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &params);
  return params.conditional.phGraph_out[0];
}

void replayPacked(CUfunction kernel, CUgraph (*partOf)(CUgraph)) {
  CUdeviceptr argument = 4;
  size_t sizeBytes = sizeof argument;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &argument, CU_LAUNCH_PARAM_BUFFER_SIZE,
                   &sizeBytes, CU_LAUNCH_PARAM_END};
  CUDA_KERNEL_NODE_PARAMS params{kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, extra};
  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  CUgraphExec exec = nullptr;
  cuGraphCreate(&graph, 0);
  cuGraphAddKernelNode(&node, partOf(graph), nullptr, 0, &params);
  cuGraphInstantiate(&exec, graph, 0);
  cuGraphLaunch(exec, nullptr);
  cuGraphKernelNodeGetParams(node, &params);
  require(params.func == kernel && params.extra != nullptr, "a node's parameters stay packed");
}

void replay(CUfunction kernel, CUgraph (*partOf)(CUgraph)) {
  CUdeviceptr argument = 1;
  void* params[] = {&argument};
  const CUDA_KERNEL_NODE_PARAMS wanted{kernel, 1, 1, 1, 32, 1, 1, 0, params};
  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  CUgraphExec exec = nullptr;
  cuGraphCreate(&graph, 0);
  cuGraphAddKernelNode(&node, partOf(graph), nullptr, 0, &wanted);
  cuGraphInstantiate(&exec, graph, 0);
  cuGraphLaunch(exec, nullptr);

  CUDA_KERNEL_NODE_PARAMS seen{};
  cuGraphKernelNodeGetParams(node, &seen);
  require(seen.func == kernel && *static_cast<CUdeviceptr*>(seen.kernelParams[0]) == 1,
          "a node is as the program made it");
  argument = 2;
  cuGraphExecKernelNodeSetParams(exec, node, &wanted);
  cuGraphLaunch(exec, nullptr);
  argument = 3;
  cuGraphKernelNodeSetParams(node, &wanted);
  cuGraphExecUpdate(exec, graph, nullptr);
  cuGraphLaunch(exec, nullptr);
  replayPacked(kernel, partOf);
}

void takeStep(const std::string& step, CUfunction kernel) {
  CUdeviceptr block = 0;
  cuMemAlloc(&block, 1024);
  if (step == "launch") launch(cuLaunchKernel, kernel, 0xa);
  if (step == "look-up") launch(lookUpLaunch(), kernel, 0xb);
  if (step == "replay") replay(kernel, [](CUgraph whole) { return whole; });
  if (step == "conditional") replay(kernel, addConditionalBody);
  if (step == "overrun") cuMemsetD8Async(block, 0, 1025, nullptr);
  if (step == "mark") {
    cudamem_pool_alloc(reinterpret_cast<void*>(block + 8), 8);
    for (int i = 0; i < 2; ++i) cudamem_pool_free(reinterpret_cast<void*>(block + 8));
    std::printf("findings: %llu\n", cudamem_finding_count());
  }
  if (step != "leak") cuMemFree(block);
}

}  // namespace

int main(int argc, char** argv) {
  CUcontext context = nullptr;
  cuInit(0);
  cuCtxCreate(&context, nullptr, 0, 0);
  CUfunction kernel = load(argv[1], argv[2], argv[3]);
  for (const char* step : std::span(argv + 4, argv + argc)) takeStep(step, kernel);
  require(wait(nullptr) == -1, "the program has no child");
}
