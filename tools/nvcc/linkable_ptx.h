// Makes checked PTX fit for cuLinkAddData, which compiles each function apart and refuses a kernel
// whose register cap is below the need of a callee.
#pragma once

#include <string>
#include <string_view>

namespace cudamem::tools {

// Limits each device function to the lowest cap, unless the pass has set limits, as it does with
// -rdc. A compile of the whole file ignores the limit.
std::string limitDeviceFunctions(std::string_view ptx);

}  // namespace cudamem::tools
