// The help pages.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "clients/cli/usage/command.h"

namespace likeness::cli {

std::string Overview(std::span<const Command> commands, std::span<const Flag> common_flags);

// "admin tokens ls" is in the groups "admin" and "admin tokens".
bool IsInGroup(const Command& command, const std::string& group);
// The words that may follow `group`, each once.
std::vector<std::string> MembersOf(const std::string& group, std::span<const Command> commands);
std::string GroupHelp(const std::string& group, std::span<const Command> commands);

std::string CommandHelp(const Command& command);

// What follows an error in how the command was typed.
std::string UsageHint(const Command& command);

}  // namespace likeness::cli
