// What the driver, or a developer, tells the plugin through the environment.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <cstdlib>

namespace cudamem::pass {

inline llvm::StringRef setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// No other file's device code can call this one's.
inline bool isWholeProgram() { return setting("CUDAMEM_WHOLE_PROGRAM") == "1"; }

// The project is written for nvcc, and some of its objects may be nvcc's.
inline bool standsInForNvcc() { return setting("CUDAMEM_AS_NVCC") == "1"; }

// What --maxrregcount tells ptxas, or zero.
inline unsigned commandLineRegisterLimit() {
  unsigned limit = 0;
  return setting("CUDAMEM_MAX_REGISTERS").getAsInteger(10, limit) ? 0 : limit;
}

// As nvcc's -static-global-template-stub.
inline bool hasStaticTemplateStubs() { return setting("CUDAMEM_STATIC_STUBS") == "1"; }

// Turned off, every access is tested where it happens: for finding a fault in a proof.
inline bool proofsAreOn() { return setting("CUDAMEM_PROOFS") != "0"; }

}  // namespace cudamem::pass
