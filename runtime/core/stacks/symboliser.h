// Turns addresses of host instructions into frames, from the program's DWARF.
#pragma once

#include <cstdint>
#include <span>

#include "report/finding.h"

namespace cudamem::core {

// Thread-safe. The first call reads the line tables. An instruction without a line gives a frame
// that has its object file's name, and counts as the user's only if no frame of theirs has a line.
Stack symbolise(std::span<const uintptr_t> instructions);

// cudart's function if the stack shows one, since that is what the program called, else `called`.
std::string nameOfCall(const Stack& stack, const char* called);

}  // namespace cudamem::core
