// Shell completion. Each shell's script only asks `likeness __complete`, which needs no server.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clients/cli/usage/command.h"

namespace likeness::cli {

inline constexpr std::string_view kCompleteWord = "__complete";

// `words` follow the program's name, and the last is the one being typed. The first line of the
// answer is "files" if a path may stand there too, or else "words". Each further line has a word,
// which replaces what follows the last "=", then a tab and what the word means.
std::string Complete(std::span<const std::string> words, std::span<const Command> commands,
                     std::span<const Flag> common_flags);

// `completion`, which prints a shell's script.
std::vector<Command> CompletionCommands();

}  // namespace likeness::cli
