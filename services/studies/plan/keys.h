// The keys under which a study file gives a message's fields.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/api/commands.h"

namespace likeness::studies {

// Beside a nested step's command: which of its outputs is meant, and what to call it.
inline constexpr std::string_view kOutputKey = "output";
inline constexpr std::string_view kLabelKey = "label";

// Each field's name, and its name on the command line where that differs.
std::vector<std::string> KeysOf(const google::protobuf::Descriptor& type);

// Null if there is none. A hyphen may stand for an underscore.
const FieldDescriptor* FieldWithKey(const google::protobuf::Descriptor& type, std::string_view key);

}  // namespace likeness::studies
