// All that is written by hand about a job's command. A job without an entry has flags only.
#pragma once

#include <string_view>
#include <vector>

#include "clients/cli/results/delivery.h"
#include "clients/cli/usage/command.h"

namespace likeness::cli {

// A word that fills a field without that field's flag.
struct Operand {
  std::string_view name;  // In capitals.
  std::string_view field;
  // It fills `other_field` if this flag is given and that field's own is not.
  std::string_view beside_flag;
  std::string_view other_field;
};

struct Shorthand {
  std::string_view command;
  std::vector<Operand> operands;
  // Lets a format that cannot hold the result be refused before the work.
  Writes writes = Writes::kAnyFile;
  std::vector<Example> examples;
};

// An empty one for a command that has no entry.
const Shorthand& ShorthandOf(std::string_view command);

// Where the command stands in help. Those without an entry come last.
int RankOf(std::string_view command);

}  // namespace likeness::cli
