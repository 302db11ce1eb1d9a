#include "common/data/natural_order.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"

namespace likeness {
namespace {

// Removes the leading run of digits, and returns it without leading zeros.
std::string_view TakeNumber(std::string_view& text) {
  std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  digits.remove_prefix(std::min(digits.size(), digits.find_first_not_of('0')));
  return digits;
}

}  // namespace

bool NaturalLess(std::string_view a, std::string_view b) {
  const bool by_bytes = a < b;
  while (!a.empty() && !b.empty()) {
    if (absl::ascii_isdigit(a[0]) && absl::ascii_isdigit(b[0])) {
      const std::string_view x = TakeNumber(a), y = TakeNumber(b);
      if (x != y) return x.size() != y.size() ? x.size() < y.size() : x < y;
      continue;
    }
    const unsigned char x = absl::ascii_tolower(a[0]), y = absl::ascii_tolower(b[0]);
    if (x != y) return x < y;
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  return a.empty() == b.empty() ? by_bytes : a.empty();
}

std::vector<int> NaturalOrder(std::span<const std::string> ids) {
  std::vector<int> order(ids.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int a, int b) { return NaturalLess(ids[a], ids[b]); });
  return order;
}

}  // namespace likeness
