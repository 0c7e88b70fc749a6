#include "intercept/routes/compilers.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <span>
#include <utility>

#include "intercept/handlers/guarded.h"
#include "intercept/startup/imports.h"
#include "rewriting/made_cubins.h"
#include "support/format.h"

// A toolkit may lack the headers of both libraries. Their handles are pointers, and their results
// are zero for success.

namespace cudamem::intercept {
namespace {

using core::madeCubins;
using Redirections = std::vector<Redirection>;

// Null unless exactly one is loaded: a call that is not bound yet does not say which it is for.
void* onlyLibraryNamed(std::string_view stem) {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(info->dlpi_name);
        return 0;
      },
      &paths);
  std::erase_if(paths, [&](std::string_view path) {
    const std::string_view name = path.substr(path.rfind('/') + 1);
    return !name.starts_with(stem) || name.find("-builtins") != std::string_view::npos;
  });
  return paths.size() == 1 ? dlopen(paths[0].c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

template <class Function>
bool find(void* library, const std::string& name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name.c_str()));
  return function != nullptr;
}

template <class Function>
void redirect(void* library, const std::string& name, Function*& real, Function* own,
              Redirections& list) {
  if (find(library, name, real))
    list.push_back({name, reinterpret_cast<const void*>(real), reinterpret_cast<const void*>(own)});
}

struct Nvrtc {
  static inline int (*getCubin)(void*, char*);
  static inline int (*getCubinSize)(void*, size_t*);
  static inline int (*getPtx)(void*, char*);
  static inline int (*getPtxSize)(void*, size_t*);

  static int ownGetCubin(void* program, char* cubin) {
    const int status = getCubin(program, cubin);
    // For a virtual architecture there is no cubin, and for link-time optimisation no PTX.
    size_t cubinBytes = 0;
    size_t ptxBytes = 0;
    if (status != 0 || getCubinSize(program, &cubinBytes) != 0 ||
        getPtxSize(program, &ptxBytes) != 0 || cubinBytes == 0 || ptxBytes <= 1) {
      return status;
    }
    guarded([&] {
      std::string ptx(ptxBytes, '\0');
      if (getPtx(program, ptx.data()) == 0) madeCubins().add(cubin, {std::move(ptx)});
    });
    return status;
  }

  static void watch(void* library, Redirections& list) {
    if (find(library, "nvrtcGetCUBINSize", getCubinSize) && find(library, "nvrtcGetPTX", getPtx) &&
        find(library, "nvrtcGetPTXSize", getPtxSize)) {
      redirect(library, "nvrtcGetCUBIN", getCubin, &ownGetCubin, list);
    }
  }
};

// Under these the code is not what the driver would make of the PTX.
bool changesResults(std::string_view option) {
  return option == "-g" ||
         std::ranges::any_of(std::array{"lto", "-O0", "opt-level", "fma"}, [&](const char* part) {
           return option.find(part) != std::string_view::npos;
         });
}

// Its functions are named after the release whose header the program was built with.
template <unsigned Minor>
struct JitLink {
  static inline int (*create)(void**, uint32_t, const char* const*);
  static inline int (*addData)(void*, int, const void*, size_t, const char*);
  static inline int (*addFile)(void*, int, const char*);
  static inline int (*getCubin)(void*, void*);

  static int ownCreate(void** link, uint32_t count, const char* const* options) {
    const int status = create(link, count, options);
    if (status != 0) return status;
    guarded([&] {
      madeCubins().beginLink(*link);
      if (std::ranges::any_of(std::span(options, count), changesResults))
        madeCubins().forgetLink(*link);
    });
    return status;
  }

  static int ownAddData(void* link, int kind, const void* data, size_t size, const char* name) {
    const int status = addData(link, kind, data, size, name);
    if (status == 0)
      guarded([&] { madeCubins().addToLink(link, {static_cast<const char*>(data), size}); });
    return status;
  }

  static int ownAddFile(void* link, int kind, const char* path) {
    const int status = addFile(link, kind, path);
    if (status == 0) guarded([&] { madeCubins().addFileToLink(link, path); });
    return status;
  }

  static int ownGetCubin(void* link, void* cubin) {
    const int status = getCubin(link, cubin);
    if (status == 0) guarded([&] { madeCubins().finishLink(link, cubin); });
    return status;
  }

  static void watch(void* library, unsigned major, Redirections& list) {
    const auto named = [&](const char* function) {
      return fmt::format("__nvJitLink{}_{}_{}", function, major, Minor);
    };
    redirect(library, named("Create"), create, &ownCreate, list);
    redirect(library, named("AddData"), addData, &ownAddData, list);
    redirect(library, named("AddFile"), addFile, &ownAddFile, list);
    redirect(library, named("GetLinkedCubin"), getCubin, &ownGetCubin, list);
  }
};

template <unsigned... Minors>
void watchJitLink(void* library, std::integer_sequence<unsigned, Minors...> /*releases*/,
                  Redirections& list) {
  int (*getVersion)(unsigned*, unsigned*) = nullptr;
  unsigned major = 0;
  unsigned minor = 0;
  if (find(library, "nvJitLinkVersion", getVersion) && getVersion(&major, &minor) == 0)
    (JitLink<Minors>::watch(library, major, list), ...);
}

}  // namespace

void watchCompilers() {
  constexpr unsigned kMinorReleases = 10;
  Redirections list;
  if (void* library = onlyLibraryNamed("libnvrtc")) Nvrtc::watch(library, list);
  if (void* library = onlyLibraryNamed("libnvJitLink"))
    watchJitLink(library, std::make_integer_sequence<unsigned, kMinorReleases>(), list);
  // A name that was not found is not the program's error.
  dlerror();
  if (!list.empty()) redirectImports(list);
}

}  // namespace cudamem::intercept
