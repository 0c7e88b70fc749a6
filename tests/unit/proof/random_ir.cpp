#include "random_ir.h"

#include <llvm/Support/FormatVariadic.h>

#include <initializer_list>
#include <vector>

#include "kernel_text.h"

namespace cudamem::test {
namespace {

using Text = std::string;

constexpr int kVariables = 4;
constexpr int kMaxNesting = 3;

class Generator {
 public:
  explicit Generator(std::mt19937_64& random) : random_(random) {}

  Text kernel() {
    for (int i = 0; i < kVariables + kMaxNesting; ++i) {
      line("%v{0} = alloca i32\nstore i32 {1}, ptr %v{0}", i, pick({"0", "1", "%tid", "%p0"}));
    }
    line("%q0 = alloca ptr\nstore ptr %a, ptr %q0\n%q1 = alloca ptr\nstore ptr %b, ptr %q1");
    statements();
    access();
    return kernelText("ptr %a, ptr %b, i32 %p0, i32 %p1, i32 %p2", body_);
  }

 private:
  unsigned below(unsigned limit) { return random_() % limit; }
  Text pick(std::initializer_list<Text> options) { return options.begin()[below(options.size())]; }
  Text label() { return "l" + std::to_string(++names_); }

  template <class... Values>
  void line(const char* format, const Values&... values) {
    body_ += llvm::formatv(format, values...).str() + "\n";
  }
  template <class... Values>
  Text value(const char* format, const Values&... values) {
    const Text name = "%t" + std::to_string(++names_);
    body_ += name + " = ";
    line(format, values...);
    return name;
  }

  Text constant() {
    if (below(24) == 0) return pick({"2147483647", "-2147483648", "1073741824", "65535", "255"});
    return pick({"0", "1", "1", "2", "3", "4", "5", "7", "8", "12", "16", "31", "-1", "-2", "-4"});
  }

  Text leaf() {
    if (nesting_ > 0 && below(3) == 0)
      return value("load i32, ptr %v{0}", kVariables + below(nesting_));
    if (below(4) == 0) return value("load i32, ptr %v{0}", below(kVariables));
    if (below(16) == 0) return value("load volatile i32, ptr %b");
    return pick({"%tid", "%x", "%x", "%y", "%bid", "%ntid", "%p0", "%p1", "%p2", constant()});
  }

  Text wrapFlags() { return pick({"", "", "", "nsw", "nsw", "nuw", "nuw nsw"}); }

  Text expression(int depth) {
    if (depth == 0 || below(5) == 0) return leaf();
    const Text a = expression(depth - 1);
    const auto other = [&] {
      return below(4) == 0 ? expression(depth - 1) : pick({constant(), "%p1"});
    };
    const auto binary = [&](const Text& operation, const Text& b) {
      return value("{0} i32 {1}, {2}", operation, a, b);
    };
    switch (below(12)) {
      case 0:
      case 1:
      case 2: {
        const Text operation = pick({"add ", "add ", "sub "});
        const Text b = expression(depth - 1);
        return binary(operation + wrapFlags(), b);
      }
      case 3: {
        const Text b = other();
        return binary("mul " + wrapFlags(), b);
      }
      case 4: {
        const Text amount = below(6) == 0 ? leaf() : pick({"1", "2", "3", "30"});
        return binary(pick({"shl " + wrapFlags(), "lshr", "ashr", "lshr exact"}), amount);
      }
      case 5:
      case 6: {
        const Text b = other();
        return binary(pick({"udiv", "sdiv", "urem", "srem"}), b);
      }
      case 7:
      case 8: {
        const Text b = other();
        return binary(pick({"and", "and", "or", "xor", "or disjoint"}), b);
      }
      case 9: {
        const Text b = other();
        return value("call i32 @llvm.{0}.i32(i32 {1}, i32 {2})",
                     pick({"smin", "smax", "umin", "umax", "usub.sat"}), a, b);
      }
      case 10: {
        const Text test = condition(0);
        return value("select i1 {0}, i32 {1}, i32 {2}", test, a, expression(depth - 1));
      }
      default: {
        const Text type = pick({"i3", "i5", "i8", "i16"});
        const Text narrow = value("trunc {0} i32 {1} to {2}", wrapFlags(), a, type);
        return value("{0} {1} {2} to i32", pick({"sext", "zext", "zext nneg"}), type, narrow);
      }
    }
  }

  Text predicate() {
    return pick({"slt", "slt", "ult", "sle", "sgt", "uge", "sge", "ne", "eq", "samesign ult"});
  }

  Text condition(int depth) {
    if (depth > 0 && below(3) == 0) {
      const Text a = condition(depth - 1);
      const Text b = condition(depth - 1);
      return value("{0} i1 {1}, {2}", pick({"and", "and", "or", "xor"}), a, b);
    }
    const Text a = expression(1);
    const Text b = expression(below(2));
    return value("icmp {0} i32 {1}, {2}", predicate(), a, b);
  }

  Text element(const Text& base, int depth) {
    const Text index = expression(depth);
    const Text wide =
        value("{0} i32 {1} to i64", pick({"sext", "sext", "zext", "zext nneg"}), index);
    return value("getelementptr i32, ptr {0}, i64 {1}", base, wide);
  }

  void access() {
    Text base = pick({"%a", "%b", "addrspacecast (ptr addrspace(3) @tile to ptr)"});
    if (below(3) == 0) base = value("load ptr, ptr %q{0}", below(2));
    const Text address = element(base, below(4));
    line("store volatile i32 0, ptr {0}, align {1}", address, pick({"4", "4", "4", "8"}));
  }

  void movePointers() {
    const Text first = value("load ptr, ptr %q0");
    if (below(2) == 0) {
      line("store ptr {0}, ptr %q0", element(first, 0));
      return;
    }
    const Text second = value("load ptr, ptr %q1");
    line("store ptr {0}, ptr %q1\nstore ptr {1}, ptr %q0", first, second);
  }

  void branch() {
    const Text name = label();
    if (below(5) == 0) {
      line(
          "switch i32 {1}, label %{0}.else [i32 1, label %{0} i32 4, label %{0} i32 2, label "
          "%{0}.end]",
          name, expression(1));
    } else {
      line("br i1 {1}, label %{0}, label %{0}.else", name, condition(1));
    }
    line("{0}:", name);
    statements();
    line("br label %{0}.end\n{0}.else:", name);
    if (below(2) == 0) statements();
    line("br label %{0}.end\n{0}.end:", name);
  }

  void leave() {
    const Text name = label();
    const Text target =
        loops_.empty() ? "done" : pick({"done", loops_.back() + ".end", loops_.back() + ".step"});
    line("br i1 {1}, label %{2}, label %{0}\n{0}:", name, condition(0), target);
  }

  void loop() {
    const Text name = label();
    const unsigned counter = kVariables + nesting_;
    line("store i32 {0}, ptr %v{1}", expression(below(2)), counter);
    const Text limit = expression(below(2));
    const bool rises = below(3) != 0;
    const Text test =
        rises ? pick({"slt", "slt", "ult", "sle", "ne"}) : pick({"sgt", "sge", "ne", "ugt", "ult"});
    line("br label %{0}.{1}\n{0}.test:", name, pick({"test", "test", "body"}));
    const Text more =
        value("icmp {0} i32 {1}, {2}", test, value("load i32, ptr %v{0}", counter), limit);
    line("br i1 {1}, label %{0}.body, label %{0}.end\n{0}.body:", name, more);
    ++nesting_;
    loops_.push_back(name);
    statements();
    access();
    loops_.pop_back();
    --nesting_;
    line("br label %{0}.step\n{0}.step:", name);
    const bool scales = below(4) == 0;
    const Text operation = scales ? (rises ? "shl " + wrapFlags() : pick({"lshr", "ashr"}))
                                  : (rises ? "add " : "sub ") + wrapFlags();
    const Text step =
        scales ? "1" : pick({"1", "1", "2", "3", "%ntid", "%stride", "%p2", constant()});
    const Text next =
        value("{0} i32 {1}, {2}", operation, value("load i32, ptr %v{0}", counter), step);
    line("store i32 {1}, ptr %v{2}\nbr label %{0}.test\n{0}.end:", name, next, counter);
  }

  void assign() {
    const unsigned variable = below(kVariables);
    Text result = expression(below(3));
    if (below(2) == 0) {
      const Text before = value("load i32, ptr %v{0}", variable);
      result = value("add {0} i32 {1}, {2}", wrapFlags(), before, result);
    }
    line("store i32 {0}, ptr %v{1}", result, variable);
  }

  void statements() {
    ++depth_;
    for (unsigned count = 1 + below(3); count > 0; --count) {
      const unsigned kind = below(depth_ <= kMaxNesting ? 10 : 6);
      if (kind < 2) access();
      if (kind == 2 || kind == 3) assign();
      if (kind == 4) leave();
      if (kind == 5) movePointers();
      if (kind == 6 || kind == 7) branch();
      if (kind > 7) loop();
    }
    --depth_;
  }

  std::mt19937_64& random_;
  Text body_;
  unsigned names_ = 0;
  unsigned nesting_ = 0;  // Of loops.
  int depth_ = 0;         // Of loops and branches.
  std::vector<Text> loops_;
};

}  // namespace

std::string randomKernel(std::mt19937_64& random) { return Generator(random).kernel(); }

}  // namespace cudamem::test
