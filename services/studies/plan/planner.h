#pragma once

#include <vector>

#include "services/studies/plan/plan.h"
#include "services/studies/plan/yaml_tree.h"

namespace likeness::studies {

// Turns named steps, and the steps and imports nested in them, into the plan's requests and links.
// What is wrong with them goes to the plan's faults. `uploads` are as for DraftPlan.
void AddSteps(const std::vector<Node>& steps, const Uploads* uploads, Plan& plan);

}  // namespace likeness::studies
