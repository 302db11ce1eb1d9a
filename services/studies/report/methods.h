#pragma once

#include <span>
#include <string>

#include "likeness/v1/result.pb.h"
#include "services/studies/plan/plan.h"

namespace likeness::studies {

// The steps' sentences, command by command, without repetition. What holds for only some of a
// command's steps names them.
std::string MethodsParagraph(const Plan& plan, std::span<const v1::Result> results);

}  // namespace likeness::studies
