__device__ void store(int* out, int index, int value) { out[index] = value; }
