#include "clients/cli/usage/help.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "clients/cli/terminal/text.h"
#include "clients/cli/usage/comments.h"

namespace likeness::cli {
namespace {

constexpr int kCommandIndent = 15;
constexpr int kFlagIndent = 26;
// A larger group gets one line there, and has its own page.
constexpr int kMostMembersInOverview = 4;

constexpr char kIntroduction[] = R"(Likeness tells you which models see the world as people do.

Usage: likeness COMMAND [ARGUMENT...] [FLAG...]

From images and people's dissimilarities to a tested result:
  likeness embed images/ --model dinov2-small --out features.npy
  likeness rdm features.npy --out dinov2.npy
  likeness evaluate --data people.mat --model dinov2.npy --stimuli images/

Or all of it from one file, with figures and a report:
  likeness run study.yaml --out report/

Commands:
)";

constexpr char kClosing[] = R"(
Without --server or a login, a local server starts when it is needed, and leaves
after ten idle minutes. Its data is in LIKENESS_HOME (~/.local/share/likeness).

`likeness COMMAND --help` has a command's flags and examples.
)";

// A term, and its explanation beside it or, if there is no room, below.
std::string Entry(std::string_view term, std::string_view text, int indent) {
  std::string start = absl::StrCat("  ", term);
  if (text.empty()) return start + "\n";
  const int gap = indent - static_cast<int>(start.size());
  start += gap >= 2 ? std::string(gap, ' ') : "\n" + std::string(indent, ' ');
  return absl::StrCat(start, Wrapped(text, indent), "\n");
}

std::string CommandEntry(const Command& command, int indent = kCommandIndent) {
  return Entry(command.name, FirstSentence(SummaryOf(command)), indent);
}

std::string FlagEntry(const Flag& flag) {
  std::string entry =
      Entry(absl::StrCat("--", flag.name, flag.value.empty() ? "" : " ", flag.value), HelpOf(flag),
            kFlagIndent);
  for (const auto& [choice, meaning] : ChoicesOf(flag.field)) {
    entry += Entry("    " + choice, meaning, kFlagIndent + 2);
  }
  return entry;
}

std::string Usage(const Command& command) {
  return absl::StrCat("Usage: likeness ", command.name, command.operands.empty() ? "" : " ",
                      command.operands, command.flags.empty() ? "" : " [FLAG...]");
}

}  // namespace

std::string Overview(std::span<const Command> commands, std::span<const Flag> common_flags) {
  std::string page = kIntroduction;
  std::set<std::string> folded;
  for (const Command& command : commands) {
    const std::string group = command.name.substr(0, command.name.find(' '));
    const std::vector<std::string> members = MembersOf(group, commands);
    if (members.size() <= kMostMembersInOverview) {
      page += CommandEntry(command);
    } else if (folded.insert(group).second) {
      page += Entry(group + " ...", absl::StrJoin(members, ", ") + ".", kCommandIndent);
    }
  }
  page += "\nFlags of every command:\n";
  for (const Flag& flag : common_flags) page += FlagEntry(flag);
  return page + FlagEntry({"version", "", "Print the version and the build."}) + kClosing;
}

std::vector<std::string> MembersOf(const std::string& group, std::span<const Command> commands) {
  std::vector<std::string> members;
  for (const Command& command : commands) {
    if (!IsInGroup(command, group)) continue;
    const std::string rest = command.name.substr(group.size() + 1);
    const std::string member = rest.substr(0, rest.find(' '));
    if (std::ranges::count(members, member) == 0) members.push_back(member);
  }
  return members;
}

bool IsInGroup(const Command& command, const std::string& group) {
  return command.name.starts_with(group + " ");
}

std::string GroupHelp(const std::string& group, std::span<const Command> commands) {
  std::string page = absl::StrCat("Usage: likeness ", group, " COMMAND\n\nCommands:\n");
  int indent = kCommandIndent;
  for (const Command& command : commands) {
    if (IsInGroup(command, group)) indent = std::max<int>(indent, command.name.size() + 4);
  }
  for (const Command& command : commands) {
    if (IsInGroup(command, group)) page += CommandEntry(command, indent);
  }
  return page;
}

std::string CommandHelp(const Command& command) {
  std::string page = absl::StrCat(Wrapped(SummaryOf(command)), "\n\n", Usage(command), "\n");
  for (const auto paragraph : absl::StrSplit(command.details, '\n', absl::SkipEmpty())) {
    absl::StrAppend(&page, "\n", Wrapped(paragraph), "\n");
  }
  if (!command.flags.empty()) page += "\nFlags:\n";
  for (const Flag& flag : command.flags) page += FlagEntry(flag);
  if (!command.examples.empty()) page += "\nExamples:\n";
  for (const Example& example : command.examples) {
    absl::StrAppend(&page, "  # ", example.purpose, "\n  likeness ", example.line, "\n");
  }
  return page;
}

std::string UsageHint(const Command& command) {
  return absl::StrCat(Usage(command), "\nSee `likeness ", command.name, " --help`.");
}

}  // namespace likeness::cli
