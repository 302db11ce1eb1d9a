#include "common/data/spelling.h"

#include <glib.h>

#include <algorithm>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "common/data/names.h"

namespace likeness {
namespace {

using Text = std::unique_ptr<char, void (*)(void*)>;

// GLib's time grows with the square of a text's length, and no name is so long.
bool NeedsNormalising(std::string_view text) {
  constexpr size_t kLongestName = 4096;
  return text.size() <= kLongestName && !std::ranges::all_of(text, absl::ascii_isascii);
}

}  // namespace

std::string_view WithoutZeros(std::string_view name) {
  if (IsDigits(name)) name.remove_prefix(std::min(name.find_first_not_of('0'), name.size() - 1));
  return name;
}

std::string Composed(std::string text) {
  if (!NeedsNormalising(text)) return text;
  const Text composed(g_utf8_normalize(text.data(), std::ssize(text), G_NORMALIZE_NFC), g_free);
  return composed ? composed.get() : text;
}

std::string Folded(std::string_view name) {
  name = absl::StripSuffix(name, ".");
  if (!NeedsNormalising(name)) return absl::AsciiStrToLower(name);
  const Text plain(g_utf8_normalize(name.data(), std::ssize(name), G_NORMALIZE_NFKC), g_free);
  return plain ? Text(g_utf8_casefold(plain.get(), -1), g_free).get() : std::string(name);
}

}  // namespace likeness
