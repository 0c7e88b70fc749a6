#include "proof/program.h"

#include <algorithm>
#include <bit>

namespace cudamem::proof {
namespace {

constexpr uint8_t kFormatVersion = 1;

// Every field is a zigzag LEB128 number; 32-bit ones count as signed, so that kNone is one byte.
class Writer {
 public:
  template <class... Fields>
  void operator()(const Fields&... fields) {
    (write(fields), ...);
  }
  template <class T>
  void length(const std::vector<T>& list) {
    write(list.size());
  }
  std::vector<uint8_t> take() { return std::move(bytes_); }

 private:
  void write(uint32_t field) { write(static_cast<int32_t>(field)); }
  template <class T>
  void write(T field) {
    const auto value = static_cast<int64_t>(field);
    uint64_t rest = (static_cast<uint64_t>(value) << 1) ^ (value < 0 ? ~uint64_t{0} : 0);
    for (; rest >= 0x80; rest >>= 7) bytes_.push_back(static_cast<uint8_t>(rest | 0x80));
    bytes_.push_back(static_cast<uint8_t>(rest));
  }

  std::vector<uint8_t> bytes_;
};

class Reader {
 public:
  explicit Reader(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  template <class... Fields>
  void operator()(Fields&... fields) {
    ((fields = static_cast<Fields>(read())), ...);
  }
  // An item takes at least a byte, which bounds what a false length can allocate.
  template <class T>
  void length(std::vector<T>& list) {
    const auto count = static_cast<uint64_t>(read());
    failed_ |= count > bytes_.size();
    if (!failed_) list.resize(count);
  }
  [[nodiscard]] bool readExactlyAll() const { return !failed_ && bytes_.empty(); }

 private:
  int64_t read() {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !bytes_.empty(); shift += 7) {
      const uint8_t byte = bytes_.front();
      bytes_ = bytes_.subspan(1);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return static_cast<int64_t>((value >> 1) ^ (0 - (value & 1)));
    }
    failed_ = true;
    return 0;
  }

  std::span<const uint8_t> bytes_;
  bool failed_ = false;
};

// The one description of the format, for reading and for writing.
template <class Stream, class MaybeConstProgram>
void transfer(Stream& stream, MaybeConstProgram& program) {
  stream.length(program.inputs);
  for (auto& input : program.inputs) {
    stream(input.kind, input.lowBits, input.sizeBytes, input.param, input.offsetBytes);
  }
  stream.length(program.nodes);
  for (auto& node : program.nodes) {
    stream(node.op, node.width, node.promises);
    for (unsigned i = 0; i < operandCount(node.op); ++i) stream(node.operands[i]);
    if (node.op <= Op::Index) stream(node.immediate);
  }
  stream.length(program.loops);
  for (auto& loop : program.loops) {
    stream(loop.parent, loop.iteration, loop.entry, loop.backedge);
    stream.length(loop.recurrences);
    for (auto& each : loop.recurrences) stream(each.node, each.start, each.next, each.step);
  }
  stream.length(program.scopes);
  for (auto& scope : program.scopes) stream(scope.parent, scope.guard, scope.loop);
  stream.length(program.accesses);
  for (auto& access : program.accesses) {
    stream(access.scope, access.offset, access.begin, access.end, access.alignment,
           access.target.kind, access.target.value);
  }
}

class Validator {
 public:
  explicit Validator(const Program& program) : program_(program) {}

  [[nodiscard]] bool isValid() const {
    for (uint32_t id = 0; id < program_.nodes.size(); ++id) {
      if (!isValidNode(id)) return false;
    }
    for (uint32_t id = 0; id < program_.loops.size(); ++id) {
      if (!isValidLoop(id)) return false;
    }
    return std::ranges::all_of(program_.inputs, isValidInput) && hasValidScopes() &&
           std::ranges::all_of(program_.accesses,
                               [&](const Access& access) { return isValidAccess(access); });
  }

 private:
  [[nodiscard]] bool hasWidth(uint32_t node, unsigned width) const {
    return node < program_.nodes.size() && program_.nodes[node].width == width;
  }
  [[nodiscard]] bool belongsTo(uint32_t node, Op op, uint32_t loop) const {
    return node < program_.nodes.size() && program_.nodes[node].op == op &&
           program_.nodes[node].immediate == loop;
  }

  static bool isValidInput(const Input& input) {
    if (input.kind == Input::Kind::Scalar) return input.sizeBytes >= 1 && input.sizeBytes <= 8;
    return input.kind == Input::Kind::Pointer && input.sizeBytes == 8 &&
           input.lowBits <= kMaxLowBits;
  }

  [[nodiscard]] bool isValidNode(uint32_t id) const {
    const Node& node = program_.nodes[id];
    if (node.op > Op::Select || node.width == 0 || node.width > 64) return false;
    if (std::ranges::any_of(node.usedOperands(), [&](uint32_t each) { return each >= id; })) {
      return false;
    }
    const auto index = static_cast<uint64_t>(node.immediate);
    const auto [first, second, third] = node.operands;
    switch (node.op) {
      case Op::Constant:
        return true;
      case Op::Input:
        return index < program_.inputs.size();
      case Op::Shape:
        return index < 6;
      case Op::Unknown:
        return index == kNone || index < program_.loops.size();
      case Op::Iteration:
        return index < program_.loops.size() && program_.loops[index].iteration == id;
      case Op::Carried:
        return index < program_.loops.size();
      case Op::Index:
        return hasWidth(first, node.width);
      case Op::ZExt:
      case Op::SExt:
        return program_.nodes[first].width < node.width;
      case Op::Trunc:
        return program_.nodes[first].width > node.width;
      case Op::Select:
        return hasWidth(first, 1) && hasWidth(second, node.width) && hasWidth(third, node.width);
      default:
        return hasWidth(second, program_.nodes[first].width) &&
               (isComparison(node.op) ? node.width == 1 : hasWidth(first, node.width));
    }
  }

  [[nodiscard]] bool isValidLoop(uint32_t id) const {
    const Loop& loop = program_.loops[id];
    const auto isValidRecurrence = [&](const Recurrence& each) {
      if (!belongsTo(each.node, Op::Carried, id)) return false;
      const unsigned width = program_.nodes[each.node].width;
      return hasWidth(each.start, width) && hasWidth(each.next, width) &&
             (each.step == kNone || hasWidth(each.step, width));
    };
    return (loop.parent == kNone || loop.parent < id) &&
           belongsTo(loop.iteration, Op::Iteration, id) && hasWidth(loop.entry, 1) &&
           hasWidth(loop.backedge, 1) && std::ranges::all_of(loop.recurrences, isValidRecurrence);
  }

  [[nodiscard]] bool hasValidScopes() const {
    std::vector<uint32_t> depths;
    for (const Scope& scope : program_.scopes) {
      if (depths.empty() ? scope.parent != kNone : scope.parent >= depths.size()) return false;
      if (scope.guard != kNone && !hasWidth(scope.guard, 1)) return false;
      if (scope.loop != kNone && scope.loop >= program_.loops.size()) return false;
      depths.push_back(depths.empty() ? 0 : depths[scope.parent] + 1);
      if (depths.back() > kMaxScopeDepth) return false;
    }
    return !depths.empty();
  }

  [[nodiscard]] bool isValidAccess(const Access& access) const {
    return access.scope < program_.scopes.size() && hasWidth(access.offset, 64) &&
           access.begin < access.end && std::has_single_bit(access.alignment) &&
           access.target.kind <= Target::Kind::Root &&
           (access.target.kind != Target::Kind::Root || access.target.value < kMaxRoots);
  }

  const Program& program_;
};

}  // namespace

std::vector<uint8_t> encode(const Program& program) {
  Writer writer;
  writer(kFormatVersion);
  transfer(writer, program);
  return writer.take();
}

std::optional<Program> decode(std::span<const uint8_t> bytes) {
  Reader reader(bytes);
  int64_t version = 0;
  reader(version);
  if (version != kFormatVersion) return std::nullopt;
  Program program;
  transfer(reader, program);
  if (!reader.readExactlyAll() || !Validator(program).isValid()) return std::nullopt;
  return program;
}

std::vector<LoopSet> findVariance(const Program& program) {
  std::vector<LoopSet> nests;
  nests.reserve(program.loops.size());
  for (const Loop& loop : program.loops) {
    nests.push_back(loopBit(nests.size()) | (loop.parent == kNone ? 0 : nests[loop.parent]));
  }
  std::vector<LoopSet> variance;
  variance.reserve(program.nodes.size());
  for (const Node& node : program.nodes) {
    LoopSet loops = namesLoop(node.op) && node.immediate != kNone ? nests[node.immediate] : 0;
    for (const uint32_t operand : node.usedOperands()) loops |= variance[operand];
    variance.push_back(loops);
  }
  return variance;
}

}  // namespace cudamem::proof
