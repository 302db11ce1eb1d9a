#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "likeness/v1/data.pb.h"

namespace likeness {

// What people are shown for an index: its label or, without one, its position from 1.
inline std::string LabelAt(const v1::Dimension& dimension, int64_t index) {
  return index < dimension.labels_size() ? dimension.labels(index) : absl::StrCat(index + 1);
}

}  // namespace likeness
