// A study's step whose `name` ends in ".checkpoint" is a stage of a training. It stores only its
// output "checkpoint", under that very name, in place of the one that it went on from. So a long
// training takes the room of one stage.
#pragma once

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "likeness/v1/mapper.pb.h"

namespace likeness {

inline constexpr std::string_view kCheckpointOutput = "checkpoint";

inline std::string CheckpointName(std::string_view name) {
  return absl::StrCat(name, ".", kCheckpointOutput);
}

// Null if the request is no stage.
inline const v1::FitMapperRequest* AsStageOfTraining(const google::protobuf::Message& request,
                                                     bool is_step) {
  const auto* fit = google::protobuf::DynamicCastMessage<v1::FitMapperRequest>(&request);
  return is_step && fit != nullptr && fit->name().ends_with(CheckpointName("")) ? fit : nullptr;
}

}  // namespace likeness
