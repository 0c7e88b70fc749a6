// A walk through a tree with a stack of its own. Two threads of a warp meet a bad link, at
// different depths, while the others go on. Every thread must still give its own result, once.
// REPORT: past the end of a 504-byte buffer
// REPORT: all counts are right
#include <vector>

#include "program.h"

constexpr int kNodes = 63;
constexpr int kThreads = 64;

struct Node {
  int left, right;  // Zero for none.
};

struct Start {
  int root, bonus;
};

// Thread t stays out of the subtree of node t, and follows `stray[t]` in its place.
__global__ void countNodes(const Node* nodes, const int* stray, Start start, int* counts) {
  int stack[8];
  int top = 0;
  int count = start.bonus;
  stack[top++] = start.root;
  while (top != 0) {
    int at = stack[--top];
    if (at == static_cast<int>(threadIdx.x)) at = stray[at];
    if (at < 0) continue;
    const Node node = nodes[at];  // EXPECT kind=out-of-bounds access=read
    ++count;
    if (node.left != 0) stack[top++] = node.left;
    if (node.right != 0) stack[top++] = node.right;
  }
  atomicAdd(&counts[threadIdx.x], count);
}

static int sizeOfSubtree(int node) {
  int size = 0;
  for (int first = node, width = 1; first < kNodes; first = 2 * first + 1, width *= 2)
    size += width;
  return size;
}

int main(int argc, char** argv) {
  std::vector<Node> tree(kNodes);
  for (int i = 0; i < kNodes / 2; ++i) tree[i] = {2 * i + 1, 2 * i + 2};
  std::vector<int> stray(kThreads, -1);
  if (!isFixed(argc, argv)) stray[5] = stray[20] = 70;
  Node* nodes = deviceZeros<Node>(kNodes);
  int* strays = deviceZeros<int>(kThreads);
  int* counts = deviceZeros<int>(kThreads);
  check(cudaMemcpy(nodes, tree.data(), kNodes * sizeof(Node), cudaMemcpyHostToDevice));
  check(cudaMemcpy(strays, stray.data(), kThreads * sizeof(int), cudaMemcpyHostToDevice));

  countNodes<<<1, kThreads>>>(nodes, strays, {0, 100}, counts);

  // A node that cannot be read counts as a leaf.
  for (int t = 0; t < kThreads; ++t)
    failures += readBack(counts + t) != 100 + kNodes - sizeOfSubtree(t) + (stray[t] >= 0 ? 1 : 0);
  if (failures == 0 && !isFixed(argc, argv)) std::fputs("all counts are right\n", stderr);
  return failures != 0;
}
