#include "cpu/machine/device_printf.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "support/align.h"

namespace cudamem::cpu {
namespace {

class Formatter {
 public:
  Formatter(std::string_view format, const std::byte* arguments)
      : rest_(format), arguments_(arguments) {}

  Printed run() {
    while (!rest_.empty()) {
      result_.text += take(rest_.find('%'));
      if (!rest_.empty()) convert();
    }
    return result_;
  }

 private:
  std::string_view take(size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <class T>
  T argument() {
    T value{};
    offset_ = core::alignUp(offset_, sizeof value);
    if (arguments_ != nullptr) std::memcpy(&value, arguments_ + offset_, sizeof value);
    offset_ += sizeof value;
    ++result_.arguments;
    return value;
  }

  template <class T>
  void append(const std::string& conversion) {
    const T value = argument<T>();
    const int length = std::max(std::snprintf(nullptr, 0, conversion.c_str(), value), 0);
    const size_t start = result_.text.size();
    result_.text.resize(start + length);
    std::snprintf(&result_.text[start], length + 1, conversion.c_str(), value);
  }

  void convert() {
    std::string start(take(1));
    for (const char letter : take(rest_.find_first_not_of("-+ #0123456789.*"))) {
      start += letter == '*' ? std::to_string(argument<int>()) : std::string(1, letter);
    }
    const std::string size(take(rest_.find_first_not_of("hlzjt")));
    const std::string kind(take(1));
    const auto isOneOf = [&](const char* kinds) { return kind.find_first_of(kinds) == 0; };
    if (isOneOf("diouxX") && size.find_first_not_of('h') != std::string::npos) {
      append<long long>(start + "ll" + kind);
    } else if (isOneOf("diouxX")) {
      append<int>(start + size + kind);
    } else if (isOneOf("c")) {
      append<int>(start + kind);
    } else if (isOneOf("fFeEgGaA")) {
      append<double>(start + kind);
    } else if (isOneOf("sp")) {
      append<const char*>(start + kind);
    } else {
      result_.text += kind == "%" ? kind : start + size + kind;
    }
  }

  std::string_view rest_;
  const std::byte* arguments_;
  uint64_t offset_ = 0;
  Printed result_;
};

}  // namespace

Printed formatDevicePrintf(std::string_view format, const std::byte* arguments) {
  return Formatter(format, arguments).run();
}

}  // namespace cudamem::cpu
