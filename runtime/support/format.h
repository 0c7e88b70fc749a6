// fmt::format, header-only, from the copy that spdlog uses. GCC 12's library has no <format>.
#pragma once

#include <spdlog/fmt/fmt.h>
