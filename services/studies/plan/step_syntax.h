// Telling, from its mapping alone, whether something is a step and what it is about.
#pragma once

#include <string>
#include <string_view>

#include "common/api/commands.h"
#include "services/studies/plan/yaml_tree.h"

namespace likeness::studies {

inline constexpr std::string_view kStepExample = "{rdm: {features: faces.npy}}";

// The job that an entry's key names.
absl::StatusOr<const MethodDescriptor*> MethodFor(const Node& command);

// Tells {import: {files: a.csv}}, a step, from {import: {rdm: {...}}}, a label and its step.
bool IsStep(const Node& mapping);

// What a nested step is about, such as "age" or "mean people.csv". Empty if no one word says so.
std::string SubjectOf(const Node& node);

}  // namespace likeness::studies
