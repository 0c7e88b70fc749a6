#include "common/words.h"

#include <algorithm>
#include <cctype>

namespace cudamem::tools {
namespace {

bool isPlain(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
         std::string_view("+,-./:=@_%").find(c) != std::string_view::npos;
}

std::string quote(const std::string& word) {
  if (!word.empty() && std::all_of(word.begin(), word.end(), isPlain)) return word;
  std::string quoted = "'";
  for (const char c : word) {
    // A response file, unlike a shell, reads a backslash inside quotes as an escape.
    quoted += c == '\'' || c == '\\' ? std::string("'\\") + c + "'" : std::string(1, c);
  }
  return quoted + "'";
}

}  // namespace

void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

bool contains(const Words& words, std::string_view word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

Words split(std::string_view text, char separator) {
  Words pieces;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) pieces.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

std::string join(const Words& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) {
    if (&word != &words.front()) text += separator;
    text += word;
  }
  return text;
}

Words splitQuoted(std::string_view text) {
  Words words;
  bool inWord = false;
  char openQuote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (openQuote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
      inWord = false;
      continue;
    }
    if (!inWord) words.emplace_back();
    inWord = true;
    if (c == '\\' && i + 1 < text.size()) {
      words.back() += text[++i];
    } else if (openQuote != 0 && c == openQuote) {
      openQuote = 0;
    } else if (openQuote == 0 && (c == '"' || c == '\'')) {
      openQuote = c;
    } else {
      words.back() += c;
    }
  }
  return words;
}

std::string joinQuoted(const Words& words) {
  Words quoted(words.size());
  std::transform(words.begin(), words.end(), quoted.begin(), quote);
  return join(quoted, " ");
}

}  // namespace cudamem::tools
