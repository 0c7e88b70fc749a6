// nvcc finds GCC's <omp.h>, even without -fopenmp. The rest of that folder is not fit for clang.
#pragma once

#include __CUDAMEM_GCC_OMP_HEADER
