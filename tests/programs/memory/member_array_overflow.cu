// Runs from an array in a struct into the next member, in each memory and through helpers.
// FLAG-ONLY: PTX has no structs
// REPORT: the 16-byte variable 'children'
// REPORT: an array that is a member of a struct
#include "program.h"

struct Tiles {
  float first[8];
  float second[2][4];
  int bins[4];
  int count;
};

struct Node {
  int children[4];
  int parent;
  __device__ int& operator[](int index) { return children[index]; }
};

__device__ __noinline__ void fill(int* values, int count) {
  for (int i = 0; i < count; ++i) values[i] = i;  // EXPECT kind=out-of-bounds allocation.size=16
}

// No proof of the whole struct may stand in for one of the member.
__global__ void byThread(float* out) {
  __shared__ Tiles tiles;
  tiles.first[threadIdx.x] = 1;  // EXPECT kind=out-of-bounds space=shared allocation.size=32
  __syncthreads();
  *out = tiles.first[threadIdx.x / 2];
}

__global__ void byData(Node* nodes, Tiles given, const int* beyond, int* out) {
  __shared__ Tiles tiles;
  const int over = *beyond;
  tiles.second[1 + over][0] = 2;        // EXPECT kind=out-of-bounds allocation.size=32
  atomicAdd(&tiles.bins[3 + over], 1);  // EXPECT kind=out-of-bounds access=atomic
  __syncthreads();
  out[0] = static_cast<int>(tiles.second[1][over]);
  out[1] = given.bins[-over];            // EXPECT kind=out-of-bounds allocation.offset=-4
  nodes[over].children[3 + over] = 3;    // EXPECT kind=out-of-bounds space=global
  out[2] = nodes[1 - over][4 * over];    // EXPECT kind=out-of-bounds access=read
  Node local{{}, 4};
  fill(local.children, 4 + over);
  out[3] = local.parent;
}

int main(int argc, char** argv) {
  const int over = isFixed(argc, argv) ? 0 : 1;
  int* out = deviceZeros<int>(4);
  byThread<<<1, 8 + over>>>(deviceZeros<float>(1));
  byData<<<1, 1>>>(deviceZeros<Node>(2), {}, deviceValue(over), out);
  failures += readBack(out) != 2 || readBack(out + 3) != 4;
  return failures != 0 ? 1 : 0;
}
