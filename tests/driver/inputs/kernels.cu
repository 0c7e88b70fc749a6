// What launches.cu launches. The namespace's digit runs into the next length in a mangled name.
namespace v2 {

__global__ void fill(int* out, int value) { out[threadIdx.x] = value; }

}  // namespace v2

template <int Factor>
__global__ void multiply(int* out) {
  out[threadIdx.x] *= Factor;
}
template __global__ void multiply<3>(int* out);

extern "C" __global__ void increment(int* out) { ++out[threadIdx.x]; }
