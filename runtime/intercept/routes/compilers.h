// Watches what NVRTC and nvJitLink hand the program, since a cubin does not hold its PTX.
#pragma once

namespace cudamem::intercept {

// For the calls that the objects loaded by now make to the libraries loaded by now. Call it once.
void watchCompilers();

}  // namespace cudamem::intercept
