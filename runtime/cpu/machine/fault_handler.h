// Turns a crash in device code into the end of the context, as on a GPU.
#pragma once

namespace cudamem::cpu {

// Call once on each thread that runs blocks. `abortDeviceCode` returns only if the thread is not
// in device code, and the signal then goes to the handler that was there before.
void catchFaultsOnThisThread(void (*abortDeviceCode)());

}  // namespace cudamem::cpu
