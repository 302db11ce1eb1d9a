#pragma once

#include <span>
#include <string>
#include <vector>

#include "likeness/v1/result.pb.h"
#include "services/studies/plan/plan.h"

namespace likeness::studies {

// Each distinct note of the steps, behind their labels, and the orders that the study has stated
// for inputs without stimulus ids.
std::vector<std::string> Notes(const Plan& plan, std::span<const v1::Result> results);

}  // namespace likeness::studies
