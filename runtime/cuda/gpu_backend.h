// The backend that runs kernels on an NVIDIA GPU.
#pragma once

#include <memory>
#include <string>

#include "backend/backend.h"

namespace cudamem::cuda {

bool isCudaInitialised();

// Initialises CUDA. Gives null, and says why in `problem`, if there is no GPU to run on.
std::unique_ptr<core::Backend> createGpuBackend(std::string& problem);

}  // namespace cudamem::cuda
