#include "support/text.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

namespace cudamem::core {
namespace {

// The length of the printable character at the start of `text`, or zero if there is none.
size_t printableLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  // Below these lie the C1 controls and the overlong encodings.
  constexpr uint32_t kLowest[] = {0xa0, 0x800, 0x10000};
  const bool isSurrogate = code >= 0xd800 && code < 0xe000;
  const bool reordersText =
      (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code >= kLowest[length - 2] && code <= 0x10ffff && !isSurrogate && !reordersText ? length
                                                                                          : 0;
}

size_t editDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (std::tolower(letter) == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printableLength(text);
    if (length != 0) {
      result += text.substr(0, length);
    } else {
      constexpr std::string_view kDigits = "0123456789abcdef";
      const auto byte = static_cast<unsigned char>(text.front());
      result += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string printableLines(std::string_view text, std::string_view indent) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  std::string result;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    result.append(printable(text.substr(0, end))).append("\n").append(indent);
    text.remove_prefix(end + 1);
  }
  return result + printable(text);
}

std::string counted(uint64_t count, std::string_view noun) {
  std::string result = std::to_string(count).append(" ").append(noun);
  if (count != 1) result += noun.ends_with('s') || noun.ends_with("ch") ? "es" : "s";
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\v\f";
  const size_t begin = text.find_first_not_of(kSpace);
  if (begin == std::string_view::npos) return {};
  return text.substr(begin, text.find_last_not_of(kSpace) + 1 - begin);
}

std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates) {
  // One name inside the other, as in ASan's detect_leaks and halt_on_error, beats any spelling.
  const auto distance = [&](std::string_view candidate) {
    const bool related = word.size() > 2 && (word.find(candidate) != std::string_view::npos ||
                                             candidate.find(word) != std::string_view::npos);
    const size_t edits = editDistance(word, candidate);
    return std::pair(!related && edits > 2, edits);
  };
  return *std::min_element(candidates.begin(), candidates.end(),
                           [&](auto a, auto b) { return distance(a) < distance(b); });
}

}  // namespace cudamem::core
