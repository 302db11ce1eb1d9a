// The short form of the main job: `stimuli`, `data` and `models`, with options under `evaluate`
// and `compare`.
#pragma once

#include <string>
#include <vector>

#include "services/studies/plan/yaml_tree.h"

namespace likeness::studies {

// The keys of a study that belong to the short form.
std::vector<std::string> ShorthandKeys();

// The entries of `steps` that the short form stands for; none if the study does not use it. They
// keep the lines of what they were made from.
absl::StatusOr<std::vector<Node>> ExpandShorthand(const Node& study);

}  // namespace likeness::studies
