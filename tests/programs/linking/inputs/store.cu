// The callee of relocatable_device_code.cu.
__device__ void store(int* out, int index) { out[index] = index; }
