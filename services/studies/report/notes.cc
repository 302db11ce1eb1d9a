#include "services/studies/report/notes.h"

#include "absl/strings/str_join.h"
#include "services/studies/report/groups.h"

namespace likeness::studies {

std::vector<std::string> Notes(const Plan& plan, std::span<const v1::Result> results) {
  Groups<std::string_view> labels_by_note;
  std::vector<std::string> notes;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    for (const std::string& note : results[i].notes()) {
      for (const std::string& label : plan.steps[i].labels) labels_by_note.Add(note, label);
    }
  }
  for (const auto& [note, labels] : labels_by_note) {
    const std::string about = absl::StrJoin(labels, ", ") + ": ";
    notes.push_back(note.starts_with(about) ? note : about + note);
  }
  return notes;
}

}  // namespace likeness::studies
