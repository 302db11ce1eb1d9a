// The order in which people expect ids: "face2" before "face10".
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace likeness {

// Runs of digits compare by value, and ASCII letters without case. Ids that tie so ("01" and "1")
// compare by their bytes, which makes the order total.
bool NaturalLess(std::string_view a, std::string_view b);

// The indices that put `ids` in natural order.
std::vector<int> NaturalOrder(std::span<const std::string> ids);

}  // namespace likeness
