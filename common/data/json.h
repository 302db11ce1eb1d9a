// JSON from users' files. The library copies, compares and prints a tree by recursion, so one that
// is nested without limit would overflow the stack.
#pragma once

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string_view>

namespace likeness {

inline constexpr int kDeepestJson = 64;

// Found without building a tree.
struct JsonSize {
  explicit JsonSize(std::string_view text) {
    int64_t open = 0;
    bool quoted = false;
    for (size_t at = 0; at < text.size(); ++at) {
      const char c = text[at];
      quoted ^= c == '"';
      at += quoted && c == '\\';
      if (quoted) continue;
      const bool opens = c == '[' || c == '{';
      values += opens || c == ',';
      open += opens - (c == ']' || c == '}');
      depth = std::max(depth, open);
    }
  }

  int64_t values = 1, depth = 0;
};

// A discarded value, if the text is not JSON or is nested over kDeepestJson deep.
inline nlohmann::json ParseJson(std::string_view text) {
  if (JsonSize(text).depth > kDeepestJson) return nlohmann::json::value_t::discarded;
  return nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
}

}  // namespace likeness
