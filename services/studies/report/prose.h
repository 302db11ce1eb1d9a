// The steps' methods and notes, joined without repetition.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "likeness/v1/result.pb.h"
#include "services/studies/plan/plan.h"

namespace likeness::studies {

// The steps' sentences, command by command, each once. A sentence that holds for only some of a
// command's steps names them.
std::string MethodsParagraph(const Plan& plan, std::span<const v1::Result> results);

// Each distinct note, behind the steps that gave it.
std::vector<std::string> Notes(const Plan& plan, std::span<const v1::Result> results);

}  // namespace likeness::studies
