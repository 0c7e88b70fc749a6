// Turns a crash in device code into the end of the context, as on a GPU.
#pragma once

namespace cudamem::cpu {

// Call once on each thread that runs blocks. A signal that is not from device code goes to the
// handler that was there before.
void catchFaultsOnThisThread();

}  // namespace cudamem::cpu
