#include "services/studies/plan/faults.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/errors/wording.h"

namespace likeness::studies {

void Faults::Add(Fault fault) {
  // Steps that read one bad input all say the same of it.
  const auto is_same = [&](const Fault& other) {
    return other.status.message() == fault.status.message() &&
           (other.line == fault.line || (!fault.step.empty() && !absl::IsCancelled(fault.status) &&
                                         FieldAtFault(fault.status) == "stimuli"));
  };
  if (!full() && std::ranges::none_of(faults_, is_same)) faults_.push_back(std::move(fault));
}

bool Faults::Passes(const absl::Status& status) {
  if (status.ok()) return true;
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(absl::StripPrefix(status.message(), "line "), absl::MaxSplits(": ", 1));
  int line = 1;
  const bool has_line = absl::SimpleAtoi(parts.first, &line);
  Add({has_line ? line : 1, "", BadInput(has_line ? parts.second : status.message())});
  return false;
}

absl::Status Refusal(std::string_view file_name, std::span<const Fault> faults) {
  if (faults.empty()) return absl::OkStatus();
  std::vector<std::string> lines;
  for (const Fault& fault : faults) {
    lines.push_back(absl::StrCat(file_name, ", line ", fault.line,
                                 fault.step.empty() ? "" : ", step " + Quoted(fault.step), ": ",
                                 fault.status.message()));
  }
  // The end of a long message is cut off.
  if (faults.size() > 1) {
    absl::StrAppend(&lines[0], "\nThere ", faults.size() == 2 ? "is " : "are ", faults.size() - 1,
                    " more, which `likeness run --check` lists in full:");
  }
  return AtField("study", absl::Status(faults[0].status.code(), absl::StrJoin(lines, "\n")));
}

}  // namespace likeness::studies
