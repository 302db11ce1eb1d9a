#pragma once

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace likeness {

inline constexpr std::string_view kCheckpointOutput = "checkpoint";

inline std::string CheckpointName(std::string_view name) {
  return absl::StrCat(name, ".", kCheckpointOutput);
}

}  // namespace likeness
