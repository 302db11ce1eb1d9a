// Writing a study file.
#pragma once

#include <string>
#include <string_view>

#include "clients/cli/init/source.h"

namespace likeness::cli {

// The text as a key or a value, also within brackets: quoted and escaped if need be.
std::string YamlWord(std::string_view text);

// Whole lines, each `indent` spaces in.
std::string YamlLine(int indent, std::string_view key, std::string_view yaml_value = "");
std::string YamlComment(int indent, std::string_view text);
std::string YamlSettings(int indent, const Settings& settings);

}  // namespace likeness::cli
