// A call of CUDA's, and where it comes from.
#pragma once

#include <cstdint>

#include "abi/entry_points.h"
#include "backend/backend.h"

namespace cudamem::core {

// How a call reaches us.
enum class Route : uint8_t {
  HostPass,    // From checked code, which knows its place.
  Interposer,  // From any code, on its way into the driver.
  Observer,    // The same, but we can only watch: it is made once, and as written.
};

// A call that the program is making.
struct HostCall {
  const char* name = "";  // Without a version or stream suffix. Never freed.
  Api api = Api::Runtime;
  const abi::CallSite* site = nullptr;  // Null unless checked code has led to it.
  Route route = Route::HostPass;

  [[nodiscard]] bool canBeAltered() const { return route != Route::Observer; }
  [[nodiscard]] const abi::HostModule* module() const {
    return site != nullptr ? site->module : nullptr;
  }
};

// What an interceptor found out about the calling thread's current call, for when it has failed.
struct CallNotes {
  bool isExplained = false;  // A finding says why already.
  uint64_t askedBytes = 0;
};
CallNotes& callNotes();

// The name in device code of one of a unit's host stubs or variables, or null.
const char* deviceNameOf(const void* symbol, const abi::HostModule* module);

}  // namespace cudamem::core
