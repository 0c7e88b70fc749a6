#include "cpu/machine/warp_operation.h"

#include <algorithm>

#include "cpu/machine/lanes.h"

namespace cudamem::cpu {
namespace {

using Requests = std::span<const WarpRequest, kWarpLanes>;
using enum WarpOperation;

// A lane that takes no part gives zero.
uint64_t shuffle(uint32_t group, Requests requests, uint32_t lane) {
  const WarpRequest& request = requests[lane];
  const int self = static_cast<int>(lane);
  const int operand = static_cast<int>(request.laneOperand % kWarpLanes);
  const int segment = static_cast<int>((request.clampOperand >> 8) % kWarpLanes);
  const int first = self & segment;
  const int limit = first | (static_cast<int>(request.clampOperand % kWarpLanes) & ~segment);
  int source = first | (operand & ~segment);
  if (request.operation == ShuffleUp) source = self - operand;
  if (request.operation == ShuffleDown) source = self + operand;
  if (request.operation == ShuffleButterfly) source = self ^ operand;
  const bool isInRange = request.operation == ShuffleUp ? source >= limit : source <= limit;
  if (!isInRange) return static_cast<uint32_t>(request.value);
  const bool takesPart = (group & laneBit(source)) != 0;
  return kPredicateBit | (takesPart ? static_cast<uint32_t>(requests[source].value) : 0);
}

uint32_t reduce(WarpOperation operation, uint32_t group, Requests requests) {
  auto total = static_cast<int64_t>(requests[std::countr_zero(group)].value);
  forEachLane(group & (group - 1), [&](uint32_t lane) {
    const auto value = static_cast<int64_t>(requests[lane].value);
    if (operation == Add) total += value;
    if (operation == Min) total = std::min(total, value);
    if (operation == Max) total = std::max(total, value);
    if (operation == And) total &= value;
    if (operation == Or) total |= value;
    if (operation == Xor) total ^= value;
  });
  return static_cast<uint32_t>(total);
}

uint32_t vote(WarpOperation operation, uint32_t group, Requests requests) {
  const uint32_t ayes = lanesWhere(group, [&](uint32_t lane) { return requests[lane].value != 0; });
  if (operation == Ballot) return ayes;
  const bool passes = operation == Any ? ayes != 0 : ayes == group;
  return passes || (operation == Uniform && ayes == 0) ? 1 : 0;
}

}  // namespace

void completeWarpOperation(uint32_t group, Requests requests,
                           std::span<uint64_t, kWarpLanes> results) {
  const auto giveEach = [&](auto resultOf) {
    forEachLane(group, [&](uint32_t lane) { results[lane] = resultOf(lane); });
  };
  const auto giveAll = [&](uint64_t result) { giveEach([&](uint32_t) { return result; }); };
  const auto peersOf = [&](uint32_t lane) {
    return lanesWhere(
        group, [&](uint32_t other) { return requests[other].value == requests[lane].value; });
  };
  const uint32_t leader = std::countr_zero(group);
  switch (const WarpOperation operation = requests[leader].operation) {
    case Sync:
      return;
    case ShuffleUp:
    case ShuffleDown:
    case ShuffleButterfly:
    case ShuffleIndex:
      return giveEach([&](uint32_t lane) { return shuffle(group, requests, lane); });
    case All:
    case Any:
    case Uniform:
    case Ballot:
      return giveAll(vote(operation, group, requests));
    case MatchAny:
      return giveEach(peersOf);
    case MatchAll:
      return giveAll(peersOf(leader) == group ? kPredicateBit | group : 0);
    case Elect:
      return giveEach([&](uint32_t lane) { return leader | (lane == leader ? kPredicateBit : 0); });
    default:
      return giveAll(reduce(operation, group, requests));
  }
}

}  // namespace cudamem::cpu
