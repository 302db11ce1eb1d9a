// A study's step whose `name` ends in ".checkpoint" stores only its output "checkpoint", under that
// very name, and the earlier versions are removed. So a long training takes the room of one stage.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "likeness/v1/result.pb.h"

namespace likeness {

inline constexpr std::string_view kCheckpointOutput = "checkpoint";

inline std::string CheckpointName(std::string_view name) {
  return absl::StrCat(name, ".", kCheckpointOutput);
}

inline bool IsStageOfTraining(bool is_step, std::string_view name, const v1::Result& result) {
  return is_step && name.ends_with(CheckpointName("")) &&
         std::ranges::count(result.outputs(), kCheckpointOutput, &v1::Output::name) > 0;
}

}  // namespace likeness
