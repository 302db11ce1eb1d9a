#include "services/faces/mapper/overlap.h"

#include <algorithm>
#include <set>
#include <vector>

#include "common/data/table.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "common/rdm_options/checks.h"
#include "services/faces/mapper/inputs.h"

namespace likeness::faces {
namespace {

using Texts = google::protobuf::RepeatedPtrField<std::string>;

std::vector<std::string> Shared(const Texts& recorded, const std::set<std::string>& given) {
  std::vector<std::string> shared;
  std::ranges::copy_if(recorded, std::back_inserter(shared),
                       [&](const std::string& text) { return given.contains(text); });
  return shared;
}

void NoteShared(const Texts& training, const Texts& held_out, const std::set<std::string>& given,
                std::string_view plural, v1::Result& result) {
  const auto some = [&](const std::vector<std::string>& shared) {
    return absl::StrCat(shared.size(), " of these ", given.size(), " ", plural, " (",
                        QuotedList(shared), ")");
  };
  if (const std::vector<std::string> shared = Shared(training, given); !shared.empty()) {
    result.add_notes(absl::StrCat("The mapper was trained on ", some(shared),
                                  ". If they are the same faces, it may recall them, and they are "
                                  "no test of what the features hold."));
  }
  if (const std::vector<std::string> shared = Shared(held_out, given); !shared.empty()) {
    result.add_notes(absl::StrCat("The mapper's training held out ", some(shared),
                                  ". They can only have chosen among its weights."));
  }
}

}  // namespace

absl::Status NoteOverlap(const v1::MapperRecord& mapper, const v1::Input& features,
                         std::span<const int> places, std::string_view identity_column,
                         std::string_view group_by, v1::Result& result) {
  const v1::Dimension& stimuli = StimuliIn(features);
  if (!stimuli.labels().empty()) {
    std::set<std::string> ids;
    for (const int place : places) ids.insert(stimuli.labels(place));
    NoteShared(mapper.training_ids(), mapper.held_out_ids(), ids, "ids", result);
  }
  const auto find = [&](std::string_view name) {
    return AttributeNamed(stimuli.attributes(), name, features.label(), "identity_column");
  };
  const std::string& recorded = mapper.options().identity_column();
  if (!identity_column.empty()) {
    RETURN_IF_ERROR(find(identity_column).status());
    if (recorded.empty()) {
      result.add_notes(
          "The mapper records no identities, so these could not be compared with those of its "
          "training.");
    }
  }
  if (recorded.empty()) return absl::OkStatus();
  std::set<std::string> identities;
  for (const std::string_view name : identity_column.empty()
                                         ? std::vector<std::string_view>{recorded, group_by}
                                         : std::vector{identity_column}) {
    const absl::StatusOr<const v1::Column*> column = find(name);
    if (name.empty() || !column.ok()) continue;
    for (const int place : places) identities.insert(CellText(**column, place));
  }
  if (identities.empty()) {
    result.add_notes(absl::StrCat("The features have no attribute ", Quoted(recorded),
                                  ", so their identities were not compared with those of the "
                                  "mapper's training."));
  }
  NoteShared(mapper.training_identities(), mapper.held_out_identities(), identities, "identities",
             result);
  return absl::OkStatus();
}

void NoteStrangers(int64_t strangers, v1::Result& result) {
  if (strangers == 0) return;
  result.add_notes(absl::StrCat(
      "The features of ", Counted(strangers, "stimulus", "stimuli"),
      " lie far from any that the mapper was trained on, so their latents mean little. Are they of "
      "faces, prepared and scaled as in its training?"));
}

}  // namespace likeness::faces
