#pragma once

#include <map>
#include <string>

#include "common/checkpoints/model_files.h"

namespace likeness {

// The texts and whole numbers (booleans as 0 and 1) in the dict "opts", in which some training
// scripts keep their options. None, if the file has no such dict or is not a checkpoint.
absl::StatusOr<std::map<std::string, std::string>> ReadTrainingOptions(const ByteSource& file);

}  // namespace likeness
