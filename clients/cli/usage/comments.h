// What the API's comments say about commands and flags, for help and for completion.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "clients/cli/usage/command.h"

namespace likeness::cli {

std::string SummaryOf(const Command& command);
std::string HelpOf(const Flag& flag);

// The values of a field, by its full name, each with its meaning. Empty unless it is an enum.
std::vector<std::pair<std::string, std::string>> ChoicesOf(const std::string& field);

// On one line.
std::string FirstSentence(std::string_view text);

}  // namespace likeness::cli
