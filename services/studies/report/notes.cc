#include "services/studies/report/notes.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "common/data/array.h"
#include "common/data/table.h"
#include "common/errors/wording.h"
#include "services/studies/report/groups.h"

namespace likeness::studies {
namespace {

using DataByDigest = std::map<std::string_view, const v1::Data*>;

bool LacksIds(const v1::Array& array) {
  return std::ranges::any_of(array.dimensions(), [](const v1::Dimension& dimension) {
    return (dimension.name() == kPairDimension || dimension.name() == kStimulusDimension) &&
           dimension.labels().empty();
  });
}

// A wrong order gives wrong numbers and no error, so the reader is told which was used.
void NoteStatedOrder(const Step& step, const DataByDigest& made, std::vector<std::string>& notes) {
  std::string order;
  std::vector<std::string> unlabelled;
  std::vector<std::string> stored;  // A study does not see what these hold.
  ForEachInput(*step.request, [&](const v1::Input& input, const FieldDescriptor& field) {
    const auto found = made.find(input.digest());
    const v1::Content content = RuleOf(field).content();
    if (content == v1::CONTENT_STIMULI) {
      order = Quoted(input.label());
      if (found != made.end()) {
        absl::StrAppend(&order, " (", QuotedList(ToVector(found->second->stimulus_set().ids()), 3),
                        ")");
      }
    } else if (found != made.end()) {
      if (LacksIds(found->second->array())) unlabelled.push_back(input.label());
    } else if (input.has_name() &&
               (content == v1::CONTENT_RDMS || content == v1::CONTENT_FEATURES)) {
      stored.push_back(input.label());
    }
    return absl::OkStatus();
  }).IgnoreError();
  if (order.empty()) return;
  const auto add = [&](std::string_view opening) {
    const std::string note =
        absl::StrCat(opening, " the study states that the rows are in the order of ", order, ".");
    if (!std::ranges::count(notes, note)) notes.push_back(note);
  };
  if (!unlabelled.empty()) {
    add(absl::StrCat("There are no stimulus ids in ", QuotedList(unlabelled, 50), ";"));
  }
  if (!stored.empty()) {
    add(absl::StrCat("Where there are no stimulus ids in the stored ", QuotedList(stored, 50),
                     ","));
  }
}

}  // namespace

std::vector<std::string> Notes(const Plan& plan, std::span<const v1::Result> results) {
  DataByDigest made;
  Groups<std::string_view> labels_by_note;
  std::vector<std::string> notes;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    NoteStatedOrder(plan.steps[i], made, notes);
    for (const v1::Output& output : results[i].outputs()) made[output.digest()] = &output.data();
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
