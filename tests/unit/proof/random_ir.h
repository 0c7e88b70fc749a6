// Random kernels in IR, full of narrow types that wrap and of flags that are not true.
#pragma once

#include <random>
#include <string>

namespace cudamem::test {

// The kernel is @k(ptr %a, ptr %b, i32 %p0, i32 %p1, i32 %p2). Its variables are in stack slots.
std::string randomKernel(std::mt19937_64& random);

}  // namespace cudamem::test
