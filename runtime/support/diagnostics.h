// The sanitizer's messages about itself, on standard error. Findings go through Reporter instead.
#pragma once

#include <cstdint>
#include <string_view>

namespace cudamem::core {

// Exit statuses other than a finding's.
inline constexpr int kUsageStatus = 64;        // A mistake in the options or in how we were set up.
inline constexpr int kUnsupportedStatus = 69;  // The program needs something that we cannot do.
inline constexpr int kInternalStatus = 70;     // A fault in the sanitizer itself.

// All of these are thread-safe, work before main and after exit has begun, and escape control
// characters other than line breaks. Build the text with support/format.h.
void setVerbosity(unsigned level);
[[nodiscard]] unsigned verbosity();

void warn(std::string_view text);   // Always shown.
void info(std::string_view text);   // From verbosity=1.
void debug(std::string_view text);  // From verbosity=2.

// Prints "cudamem: error: <text>", flushes the program's C streams and ends the process without
// running its exit handlers.
[[noreturn]] void fatal(int status, std::string_view text);

// The same with kInternalStatus, saying that the fault is ours and not the program's.
[[noreturn]] void internalError(std::string_view text);

}  // namespace cudamem::core
