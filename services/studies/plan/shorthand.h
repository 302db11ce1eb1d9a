// The short form of the main job: `stimuli`, `data` and `models`, with options under `evaluate`
// and `compare`.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "services/studies/plan/faults.h"
#include "services/studies/plan/yaml_tree.h"

namespace likeness::studies {

// Which layers `layer: all` means, and in what order those of a list come, is known only once the
// network has run. Until then such a model asks for this output, and its step cannot start.
inline constexpr std::string_view kEveryOutput = "*";
using LayerNames = std::map<std::string, std::vector<std::string>>;  // By the model's label.

// The keys of a study that belong to the short form.
std::vector<std::string> ShorthandKeys();

// The entries of `steps` that the short form stands for; none if the study does not use it. They
// keep the lines of what they were made from. A model with a fault is left out.
absl::StatusOr<std::vector<Node>> ExpandShorthand(const Node& study, const LayerNames& all_layers,
                                                  Faults& faults);

}  // namespace likeness::studies
