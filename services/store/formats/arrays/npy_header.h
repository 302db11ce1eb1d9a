#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace likeness::store {

// All that comes before the elements in an npy file of version 1.0. `type` is such as "<f4".
inline std::string NpyHeader(std::string_view type, std::span<const int64_t> shape,
                             bool column_major) {
  constexpr size_t kPrefixBytes = 10, kAlignment = 64;
  std::string text = absl::StrCat(
      "{'descr': '", type, "', 'fortran_order': ", column_major ? "True" : "False", ", 'shape': (",
      absl::StrJoin(shape, ", "), shape.size() == 1 ? "," : "", "), }");
  text.append(kAlignment - 1 - (kPrefixBytes + text.size()) % kAlignment, ' ') += '\n';
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(text.size() & 0xFF) +
         static_cast<char>(text.size() >> 8) + text;
}

}  // namespace likeness::store
