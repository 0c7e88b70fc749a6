// Leaves arrays in structs in the ways that programs mean to; nothing is wrong.
// FLAG-ONLY: PTX has no structs
#include <cstddef>

#include "program.h"

struct alignas(32) Message {
  int length;
  int payload[2];  // As long as the allocation.
};

struct Record {
  int key;
  int left[4];
  int right[4];
  char tag[4];
  int sum;
};

union Pair {
  struct {
    int low[2];
    int high[2];
  } halves;
  int narrow[2];
  int all[4];
};

__device__ Record* recordOf(int* left) {
  return reinterpret_cast<Record*>(reinterpret_cast<char*>(left) - offsetof(Record, left));
}

__device__ void copyBytes(void* to, const void* from, int bytes) {
  for (int i = 0; i < bytes; ++i) static_cast<char*>(to)[i] = static_cast<const char*>(from)[i];
}

__global__ void leave(Message* message, Record* records, const int* three, int* out) {
  const int n = *three;
  message->payload[10 * n] = 1;

  __shared__ Record shared;
  memset(shared.left, 0, (n + 5) * sizeof(int));
  shared.right[n] = 5;
  memcpy(&records->left[n - 3], shared.left, 8 * sizeof(int));
  copyBytes(records[1].left, records->left, (n + 5) * sizeof(int));
  copyBytes(records[1].tag, records->left + 6, n + 5);
  recordOf(&records[1].left[n] - n)->key = 2;
  out[0] = records[1].key + records[1].right[n] + records[1].sum;

  int* end = &records->left[n + 1];
  out[1] = end[-1] + reinterpret_cast<const int*>(records)[n + 5];

  Pair pair{};
  pair.halves.low[n] = 3;
  pair.narrow[n - 1] = 4;
  out[2] = pair.all[n] + pair.all[n - 1];
}

int main() {
  int* out = deviceZeros<int>(3);
  leave<<<1, 1>>>(deviceZeros<Message>(4), deviceZeros<Record>(2), deviceValue(3), out);
  failures += readBack(out) != 12 || readBack(out + 1) != 5 || readBack(out + 2) != 7;
  return failures != 0 ? 1 : 0;
}
