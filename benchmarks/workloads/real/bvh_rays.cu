// Closest-hit ray traversal of a triangle BVH: 64-byte nodes, near child first, a local stack.
#include <numeric>

#include "workload.h"

#ifdef SMALL
constexpr int kTriangles = 2000, kSide = 64;
#else
constexpr int kTriangles = 100'000, kSide = 1536;
#endif
constexpr int kLeaf = 4, kStack = 32;

struct Vec {
  float x, y, z;
};
#define BOTH __host__ __device__ inline
BOTH Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
BOTH float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
BOTH Vec cross(Vec a, Vec b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
BOTH Vec xyz(float4 v) { return {v.x, v.y, v.z}; }

// The boxes of both children. A negative link is ~(first triangle * 8 + count).
struct Node {
  float4 left_xy, right_xy, z;
  int4 link;
};
struct Triangle {
  float4 corner, edge1, edge2;
};

BOTH float distance_to(const Triangle& t, Vec origin, Vec direction) {
  const Vec e1 = xyz(t.edge1), e2 = xyz(t.edge2), p = cross(direction, e2);
  const float inverse = 1.0f / dot(e1, p);
  const Vec s = origin - xyz(t.corner), q = cross(s, e1);
  const float u = dot(s, p) * inverse, v = dot(direction, q) * inverse, d = dot(e2, q) * inverse;
  return u >= 0 && v >= 0 && u + v <= 1 && d > 0 ? d : 1e30f;
}

BOTH Vec direction_of(int x, int y, int side) {
  return {(x + 0.5f) / side - 0.5f + 1e-4f, (y + 0.5f) / side - 0.5f + 1e-4f, 1.0f};
}

__device__ inline float entry(float4 xy, float z0, float z1, Vec inv, Vec shift, float limit) {
  const float a = xy.x * inv.x - shift.x, b = xy.y * inv.x - shift.x;
  const float c = xy.z * inv.y - shift.y, d = xy.w * inv.y - shift.y;
  const float e = z0 * inv.z - shift.z, f = z1 * inv.z - shift.z;
  const float in = fmaxf(fmaxf(fminf(a, b), fminf(c, d)), fmaxf(fminf(e, f), 0.0f));
  const float out = fminf(fminf(fmaxf(a, b), fmaxf(c, d)), fminf(fmaxf(e, f), limit));
  return in <= out ? in : 1e30f;
}

__global__ void __launch_bounds__(128)
    trace(const Node* __restrict__ nodes, const Triangle* __restrict__ triangles, Vec origin,
          int side, float* __restrict__ depth, int* __restrict__ hit) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= side || y >= side) return;
  const Vec direction = direction_of(x, y, side);
  const Vec inv = {1 / direction.x, 1 / direction.y, 1 / direction.z};
  const Vec shift = {origin.x * inv.x, origin.y * inv.y, origin.z * inv.z};
  constexpr int kDone = 0x7fffffff;
  int stack[kStack], top = 0, at = 0, best = -1;
  float nearest = 1e29f;
  stack[top++] = kDone;
  while (at != kDone) {
    while (at >= 0 && at != kDone) {
      const Node n = nodes[at];
      const float l = entry(n.left_xy, n.z.x, n.z.y, inv, shift, nearest);
      const float r = entry(n.right_xy, n.z.z, n.z.w, inv, shift, nearest);
      if (fminf(l, r) == 1e30f) {
        at = stack[--top];
      } else {
        at = l <= r ? n.link.x : n.link.y;
        if (fmaxf(l, r) < 1e30f) stack[top++] = l <= r ? n.link.y : n.link.x;
      }
    }
    while (at < 0) {
      const int first = ~at >> 3, end = first + (~at & 7);
      for (int i = first; i < end; ++i) {
        const Triangle t = triangles[i];
        const float d = distance_to(t, origin, direction);
        if (d < nearest) nearest = d, best = i;
      }
      at = stack[--top];
    }
  }
  depth[y * side + x] = nearest;
  hit[y * side + x] = best;
}

struct Box {
  float lo[3] = {1e30f, 1e30f, 1e30f}, hi[3] = {-1e30f, -1e30f, -1e30f};
  void add(float x, float y, float z) {
    const float p[3] = {x, y, z};
    for (int k = 0; k < 3; ++k) lo[k] = std::min(lo[k], p[k]), hi[k] = std::max(hi[k], p[k]);
  }
};

static int build(std::vector<Triangle>& all, std::vector<Node>& nodes, int first, int end, int axis,
                 Box& box) {
  if (end - first <= kLeaf) {
    for (int i = first; i < end; ++i) {
      const float4 c = all[i].corner;
      for (float4 e : {float4{}, all[i].edge1, all[i].edge2})
        box.add(c.x + e.x, c.y + e.y, c.z + e.z);
    }
    return ~(first * 8 + end - first);
  }
  const int middle = (first + end) / 2, self = static_cast<int>(nodes.size());
  auto key = [=](const Triangle& t) {
    return axis == 0 ? t.corner.x : axis == 1 ? t.corner.y : t.corner.z;
  };
  std::nth_element(all.begin() + first, all.begin() + middle, all.begin() + end,
                   [&](const Triangle& a, const Triangle& b) { return key(a) < key(b); });
  nodes.emplace_back();
  Box l, r;
  const int left = build(all, nodes, first, middle, (axis + 1) % 3, l);
  const int right = build(all, nodes, middle, end, (axis + 1) % 3, r);
  nodes[self] = {{l.lo[0], l.hi[0], l.lo[1], l.hi[1]},
                 {r.lo[0], r.hi[0], r.lo[1], r.hi[1]},
                 {l.lo[2], l.hi[2], r.lo[2], r.hi[2]},
                 {left, right, 0, 0}};
  for (const Box& b : {l, r})
    box.add(b.lo[0], b.lo[1], b.lo[2]), box.add(b.hi[0], b.hi[1], b.hi[2]);
  return self;
}

static double run(int reps) {
  Rng rng(103);
  auto point = [&](float r) {
    return float4{rng.uniform(-r, r), rng.uniform(-r, r), rng.uniform(-r, r), 0};
  };
  std::vector<Triangle> triangles(kTriangles);
  for (Triangle& t : triangles) t = {point(1.0f), point(0.03f), point(0.03f)};
  std::vector<Node> nodes;
  Box scene;
  build(triangles, nodes, 0, kTriangles, 0, scene);
  DeviceBuffer<Node> d_nodes(nodes);
  DeviceBuffer<Triangle> d_triangles(triangles);
  DeviceBuffer<float> depth(kSide * kSide);
  DeviceBuffer<int> hit(kSide * kSide);
  const Vec origin = {0.01f, 0.02f, -2.0f};
  auto step = [&] {
    trace<<<dim3(kSide / 8, kSide / 16), dim3(8, 16)>>>(d_nodes.get(), d_triangles.get(), origin,
                                                        kSide, depth.get(), hit.get());
  };
  run_once(step);

  // A ray that grazes an edge may round either way, so one in the sample may differ.
  const auto got = depth.download();
  int wrong = 0;
  for (int i : sample_indices(rng, kSide * kSide, 64)) {
    float want = 1e29f;
    const Vec direction = direction_of(i % kSide, i / kSide, kSide);
    for (const Triangle& t : triangles) want = std::min(want, distance_to(t, origin, direction));
    if (!(std::fabs(got[i] - want) <= 1e-3f * want) && ++wrong > 1)
      mismatch("depth", i, got[i], want);
  }
  return median_ms(reps, step);
}

int main(int argc, char** argv) { return workload_main("bvh_rays", run, argc, argv); }
