#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "likeness/v1/data.pb.h"

namespace likeness::store {

// Lists of pairs may name each pair, as in "cat-dog". If they do, this checks that they are in
// pdist's order, and labels `pairs` with their stimuli.
absl::Status LabelByPairNames(const std::vector<std::string>& names, v1::Dimension& pairs);

}  // namespace likeness::store
