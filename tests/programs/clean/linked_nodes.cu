// Searches a tree and walks a list whose 4095 nodes are each an allocation of their own; nothing is
// wrong.
#include <vector>

#include "program.h"

struct Node {
  Node *left, *right, *next;
  long long key;
};

// Links nodes[lo, hi) into a balanced search tree and into a list in key order.
static Node* build(const std::vector<Node*>& nodes, size_t lo, size_t hi) {
  if (lo == hi) return nullptr;
  const size_t mid = (lo + hi) / 2;
  Node node = {build(nodes, lo, mid), build(nodes, mid + 1, hi), nullptr,
               static_cast<long long>(2 * mid)};
  if (mid + 1 < nodes.size()) node.next = nodes[mid + 1];
  check(cudaMemcpy(nodes[mid], &node, sizeof(Node), cudaMemcpyHostToDevice));
  return nodes[mid];
}

__global__ void sum_from_key(const Node* root, int max_steps, long long* out) {
  int key = blockIdx.x * blockDim.x + threadIdx.x;
  const Node* p = root;
  for (int depth = 0; p && p->key != key && depth < 64; ++depth)
    p = key < p->key ? p->left : p->right;
  long long total = p ? 0 : -1;
  for (int step = 0; p && step < max_steps; ++step, p = p->next) total += p->key;
  out[key] = total;
}

int main() {
  const int count = 4095, keys = 8192, max_steps = 100;
  std::vector<Node*> nodes(count);
  for (Node*& p : nodes) check(cudaMalloc(&p, sizeof(Node)));
  long long* out = nullptr;
  check(cudaMalloc(&out, keys * sizeof(long long)));
  const Node* root = build(nodes, 0, count);
  sum_from_key<<<keys / 256, 256>>>(root, max_steps, out);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<long long> h(keys);
  check(cudaMemcpy(h.data(), out, keys * sizeof(long long), cudaMemcpyDeviceToHost));
  for (int key = 0; key < keys; ++key) {
    const bool present = key % 2 == 0 && key < 2 * count;
    long long want = present ? 0 : -1;
    for (int s = 0; present && s < max_steps && key / 2 + s < count; ++s) want += key + 2 * s;
    failures += h[key] != want;
  }
  for (Node* p : nodes) check(cudaFree(p));
  check(cudaFree(out));
  return failures ? 1 : 0;
}
