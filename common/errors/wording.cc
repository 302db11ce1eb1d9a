#include "common/errors/wording.h"

#include <utf8_validity.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace likeness {
namespace {

constexpr size_t kLongestQuote = 160;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 0; i < a.size(); ++i) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t substitution =
          diagonal + (absl::ascii_tolower(a[i]) != absl::ascii_tolower(b[j]));
      diagonal = row[j + 1];
      row[j + 1] = std::min({substitution, row[j] + 1, diagonal + 1});
    }
  }
  return row.back();
}

std::vector<std::string_view> SortedWords(std::string_view text) {
  std::vector<std::string_view> words =
      absl::StrSplit(text, text.find(' ') == text.npos ? '_' : ' ');
  std::ranges::sort(words);
  return words;
}

}  // namespace

std::string Quoted(std::string_view text) {
  const bool valid = utf8_range::IsStructurallyValid(text);
  std::string_view shown = text.substr(0, kLongestQuote);
  if (valid) shown = shown.substr(0, utf8_range::SpanStructurallyValid(shown));
  std::string quoted = "\"";
  for (const char byte : shown) {
    const bool plain = absl::ascii_isascii(byte) ? absl::ascii_isprint(byte) : valid;
    quoted += plain ? std::string(1, byte) : absl::CHexEscape({&byte, 1});
  }
  return absl::StrCat(quoted, shown.size() < text.size() ? "...\"" : "\"");
}

std::string QuotedList(std::span<const std::string> texts, size_t most) {
  const size_t shown = std::min(texts.size(), most);
  std::string list;
  for (size_t i = 0; i < shown; ++i) {
    absl::StrAppend(&list, i == 0 ? "" : i + 1 == texts.size() ? " and " : ", ", Quoted(texts[i]));
  }
  if (shown < texts.size()) absl::StrAppend(&list, " and ", texts.size() - shown, " more");
  return list;
}

std::string DidYouMean(std::string_view typed, std::span<const std::string> choices) {
  if (typed.size() > kLongestQuote) return "";
  const std::string* nearest = nullptr;
  size_t least = std::max<size_t>(2, typed.size() / 3) + 1;
  for (const std::string& choice : choices) {
    if (choice.size() > typed.size() + least) continue;
    // By its letters, "b vs a" is nearer to another contrast than to "a vs b".
    const bool reordered =
        choice.size() == typed.size() && SortedWords(choice) == SortedWords(typed);
    if (const size_t distance = reordered ? 0 : EditDistance(typed, choice); distance < least) {
      least = distance;
      nearest = &choice;
    }
  }
  return nearest ? absl::StrCat(" Did you mean ", Quoted(*nearest), "?") : "";
}

std::string HumanBytes(int64_t bytes) {
  if (bytes < 1000) return absl::StrCat(bytes, " B");
  double amount = bytes / 1e3;
  std::string_view prefixes = "kMGTPE";
  for (; amount >= 999.5; amount /= 1e3) prefixes.remove_prefix(1);
  return absl::StrFormat("%.3g %cB", amount, prefixes.front());
}

}  // namespace likeness
