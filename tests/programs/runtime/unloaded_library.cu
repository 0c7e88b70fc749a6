// Loads and unloads a checked library three times. Its last launch is faulty, and not waited for.
// BEFORE: -fsanitize-cudamem -shared -fPIC %S/inputs/checked_plugin.cu -o %t.so
// MAY-REPORT-IN: checked_plugin.cu
// REPORT: checked_plugin.cu:6
// REPORT: 'counters'
#include <dlfcn.h>

#include <string>

#include "program.h"

int main(int argc, char** argv) {
  check(cudaFree(nullptr));
  for (const int index : {2, 3, isFixed(argc, argv) ? 0 : 4}) {
    void* library = dlopen((std::string(argv[0]) + ".so").c_str(), RTLD_NOW);
    if (library == nullptr) return 1;
    failures += reinterpret_cast<int (*)(int)>(dlsym(library, "run"))(index);
    dlclose(library);
  }
  return failures;
}
