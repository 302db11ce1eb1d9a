#include "clients/cli/init/pairing.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "common/data/names.h"
#include "common/data/table.h"
#include "common/data/text_columns.h"

namespace likeness::cli {
namespace {

bool HasIds(const Source& source) { return !source.stimuli().ids().empty(); }

int64_t SharedIds(const Source& a, const Source& b) {
  const std::set<std::string_view> ids(a.stimuli().ids().begin(), a.stimuli().ids().end());
  return std::ranges::count_if(b.stimuli().ids(), [&](auto& id) { return ids.contains(id); });
}

// Whether `other` has most of the stimuli of `known` or, without ids, could have them all.
bool Covers(const Source& other, const Source& known) {
  if (!HasIds(other) || !HasIds(known)) return other.stimulus_count == known.stimulus_count;
  return 2 * SharedIds(other, known) > known.stimulus_count;
}

bool IsNamed(const Source& source, std::string_view words) {
  return HasWord(source.paths[0], words) ||
         std::ranges::any_of(source.import, [&](const Setting& setting) {
           return setting.key == "variable" && HasWord(setting.value, words);
         });
}

bool IsNamedModel(const Source& source) {
  return source.named_as_models || IsNamed(source, kModelWords);
}

bool IsData(const Source& source) {
  return source.kind == Source::kJudgements ||
         (source.kind == Source::kRdms && source.participants > 1 && !IsNamedModel(source));
}

bool CanBeModel(const Source& source) {
  if (source.kind == Source::kFeatures) {
    return source.participants == 1 && source.other_dimensions.empty();
  }
  return source.kind == Source::kList || source.kind == Source::kCaptions ||
         (source.kind == Source::kRdms && !IsData(source));
}

const Source* StimuliFor(const Source& data, const Survey& survey) {
  const Source* best = nullptr;
  const auto merit = [&](const Source& each) {
    return std::tuple(each.kind == Source::kImages, &each == data.named, SharedIds(each, data),
                      Nearness(each, data));
  };
  for (const Source& each : survey.sources) {
    if ((each.kind == Source::kImages || (each.kind == Source::kList && HasTexts(each))) &&
        Covers(each, data) && (best == nullptr || merit(each) > merit(*best))) {
      best = &each;
    }
  }
  return best;
}

// Adds the models of the stimuli that `known` has, but for those that are taken.
void AddModels(const Source& known, const Survey& survey, const std::set<const Source*>& taken,
               Pairing& pairing) {
  pairing.order = HasIds(known) ? &known : nullptr;
  if (pairing.stimuli &&
      (!pairing.order || pairing.stimuli->stimulus_count == known.stimulus_count)) {
    pairing.order = pairing.stimuli;
  }
  for (const Source& each : survey.sources) {
    const Source& against = HasIds(known) || !pairing.order ? known : *pairing.order;
    if (&each == pairing.data || !CanBeModel(each) || taken.contains(&each) ||
        !Covers(each, against))
      continue;
    if (each.kind == Source::kCaptions && !HasIds(against)) continue;
    // A list's ids may be those of a matrix without any, but so may any table's of that length.
    if (each.kind == Source::kList && !HasIds(against) &&
        ParentOf(each.paths[0]) != ParentOf(known.paths[0]))
      continue;
    if (pairing.order == nullptr && HasIds(each)) pairing.order = &each;
    pairing.models.push_back(&each);
  }
  const Source* ids = HasIds(known) ? &known : pairing.order;
  std::vector<const Source*> all = pairing.models;
  all.push_back(pairing.stimuli);
  for (const Source* each : all) {
    if (each == nullptr || ids == nullptr || !HasIds(*each)) continue;
    const int64_t shared = SharedIds(*each, *ids);
    pairing.lacks_stimuli |= shared < ids->stimulus_count;
    pairing.has_more_stimuli |= shared < each->stimulus_count;
  }
}

// One RDM is a group's data if it says so, or if nothing else could be.
bool IsGroupData(const Source& rdm, const Survey& survey) {
  if (IsNamedModel(rdm)) return false;
  return IsNamed(rdm, "mean group average human humans people behav behaviour behavior data") ||
         std::ranges::none_of(survey.sources, [&](const Source& other) {
           return &other != &rdm && other.kind == Source::kRdms && !IsNamedModel(other) &&
                  Covers(other, rdm);
         });
}

}  // namespace

bool HasTexts(const Source& list) {
  return HoldsProse(ToVector(list.stimuli().ids())) ||
         std::ranges::any_of(list.stimuli().attributes(), [](const v1::Column& column) {
           return !column.texts().empty() &&
                  (NamesTexts(column.name()) || NamesWords(column.name()));
         });
}

bool IdsAreWords(const Source& source) {
  const auto is_word = [](const std::string& id) {
    return id.size() > 1 && std::ranges::none_of(id, [](char c) {
             return absl::ascii_isdigit(c) || c == '_' || c == '/' || c == '.';
           });
  };
  return HasIds(source) && std::ranges::all_of(source.stimuli().ids(), is_word);
}

std::vector<Pairing> PairUp(const Survey& survey) {
  std::vector<Pairing> pairings;
  std::set<const Source*> taken;
  const auto add = [&](const Source& known, bool is_data) {
    Pairing pairing{is_data ? &known : nullptr, StimuliFor(known, survey)};
    AddModels(known, survey, is_data ? std::set<const Source*>() : taken, pairing);
    taken.insert(pairing.models.begin(), pairing.models.end());
    taken.insert({&known, pairing.stimuli});
    pairings.push_back(std::move(pairing));
  };
  std::vector<const Source*> data;
  for (const Source& each : survey.sources) {
    if (IsData(each)) data.push_back(&each);
  }
  // The first gives the report its headline.
  std::ranges::stable_sort(data, std::greater(), &Source::participants);
  for (const Source* each : data) add(*each, true);
  for (const bool as_data : {true, false}) {
    for (const Source& each : survey.sources) {
      if (each.kind != Source::kRdms || taken.contains(&each)) continue;
      if (!as_data || IsGroupData(each, survey)) add(each, as_data);
    }
  }
  // Stimuli alone still show how alike networks see them.
  const auto uses_stimuli = [&](const Source& each) {
    return each.named != nullptr || (each.kind == Source::kImages && taken.contains(&each));
  };
  const auto is_stimuli = [&](const Source& each) {
    return each.kind == Source::kImages ||
           (each.kind == Source::kList && HasTexts(each) && !taken.contains(&each));
  };
  const auto first = std::ranges::find_if(survey.sources, is_stimuli);
  const bool has_data = std::ranges::any_of(survey.sources, [](const Source& each) {
    return IsData(each) || each.kind == Source::kRecognition || each.kind == Source::kEeg;
  });
  if (first != survey.sources.end() && !has_data &&
      std::ranges::none_of(survey.sources, uses_stimuli)) {
    // Subfolders side by side, with no data, are the categories of one set.
    const auto whole = std::ranges::max_element(survey.sources, {}, [&](const Source& each) {
      return is_stimuli(each) ? each.stimulus_count : 0;
    });
    add(*whole, false);
  }
  return pairings;
}

}  // namespace likeness::cli
