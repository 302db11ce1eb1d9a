#pragma once

#include <span>
#include <string>
#include <string_view>

#include "likeness/v1/result.pb.h"
#include "services/studies/plan/plan.h"

namespace likeness::studies {

// The text of provenance.json: the study, and each step's request and outputs. It leaves out times
// and what was reused, so that a second run writes the same bytes.
std::string ProvenanceJson(std::string_view study, const Plan& plan,
                           std::span<const v1::Result> results);

}  // namespace likeness::studies
