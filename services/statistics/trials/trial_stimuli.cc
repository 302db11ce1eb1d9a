#include "services/statistics/trials/trial_stimuli.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "common/data/array.h"
#include "common/data/names.h"
#include "common/data/shared_folder.h"
#include "common/data/spelling.h"
#include "common/data/table.h"
#include "common/errors/wording.h"
#include "services/statistics/joining/attributes.h"
#include "services/statistics/trials/stimulus_spellings.h"

namespace likeness::statistics {
namespace {

// Finds the stimulus that a cell names among those that the user gave.
class Lookup {
 public:
  static absl::StatusOr<Lookup> In(const v1::Input& stimuli, std::string_view key) {
    Lookup lookup(stimuli);
    const v1::StimulusSet& set = stimuli.value().stimulus_set();
    lookup.names_ = ToVector(set.ids());
    if (!key.empty()) {
      ASSIGN_OR_RETURN(const v1::Column* column,
                       AttributeNamed(set.attributes(), key, stimuli.label(), "stimulus_key"));
      for (int i = 0; i < set.ids_size(); ++i) lookup.names_[i] = StimulusId(CellText(*column, i));
    }
    for (int i = 0; i < set.ids_size(); ++i) {
      lookup.exact_[lookup.names_[i]].push_back(i);
      lookup.loose_[WithoutZeros(lookup.names_[i])].push_back(i);
    }
    return lookup;
  }

  bool Has(const std::string& name) const { return loose_.contains(WithoutZeros(name)); }

  absl::StatusOr<int> RowOf(const std::string& name) const {
    const auto& rows = exact_.contains(name) ? exact_ : loose_;
    const auto found = rows.find(exact_.contains(name) ? name : WithoutZeros(name));
    const v1::StimulusSet& set = stimuli_->value().stimulus_set();
    if (found == rows.end()) {
      return BadInput(Quoted(name), " is not in the stimulus set ", Quoted(stimuli_->label()), ".",
                      Remedy(name));
    }
    if (found->second.size() == 1) return found->second[0];
    return BadInput(Quoted(name), " could be ", Quoted(set.ids(found->second[0])), " or ",
                    Quoted(set.ids(found->second[1])), " of ", Quoted(stimuli_->label()),
                    ". Give each stimulus a name of its own.");
  }

 private:
  explicit Lookup(const v1::Input& stimuli) : stimuli_(&stimuli) {}

  std::string Remedy(const std::string& name) const {
    for (const v1::Column& column : stimuli_->value().stimulus_set().attributes()) {
      std::vector<std::string> values;
      for (int i = 0; i < RowCount(column); ++i) values.push_back(StimulusId(CellText(column, i)));
      if (std::ranges::count(values, name) == 0 || !AreDistinct(values)) continue;
      return absl::StrCat(" If trials name stimuli by the attribute ", Quoted(column.name()),
                          ", say so with ", Option("stimulus_key"), ".");
    }
    const std::string nearest = DidYouMean(name, names_);
    return !nearest.empty() ? nearest
                            : absl::StrCat(" It has ", QuotedList(names_, 3),
                                           ". Correct the name, or leave such trials out with ",
                                           Option("where"), ".");
  }

  const v1::Input* stimuli_;
  std::vector<std::string> names_;
  absl::flat_hash_map<std::string, std::vector<int>> exact_, loose_;
};

std::string FolderOfCells(std::span<const Factor> columns, const Lookup& lookup) {
  std::vector<std::string> names;
  for (const Factor& cells : columns) {
    for (const std::string& cell : cells.levels) names.push_back(StimulusId(cell));
  }
  return FolderBeforeIds(names, [&](const std::string& name) { return lookup.Has(name); });
}

}  // namespace

absl::StatusOr<TrialStimuli> TrialStimuli::Read(const Trials& trials,
                                                std::span<const std::string> columns,
                                                const v1::Input& stimuli, std::string_view key) {
  if (!key.empty() && !stimuli.has_value()) {
    return AtField("stimulus_key", BadInput("stimulus_key names an attribute of the stimuli. Give ",
                                            Option("stimuli"), " too."));
  }
  const v1::StimulusSet& set = stimuli.value().stimulus_set();
  ASSIGN_OR_RETURN(const Lookup lookup, Lookup::In(stimuli, key));
  StimulusSpellings spellings;
  TrialStimuli found;
  std::vector<std::string> named;  // An id for each level of each column, as rows first show it.
  std::vector<int> set_rows;
  std::vector<Factor> all_cells;
  for (const std::string& column : columns) {
    ASSIGN_OR_RETURN(all_cells.emplace_back(), trials.CompleteLevels(column));
  }
  const std::string folder = stimuli.has_value() ? FolderOfCells(all_cells, lookup) : "";
  if (!folder.empty()) {
    found.notes.push_back(DroppedFolderNote("The trials' names", stimuli.label(), folder));
  }
  for (Factor& cells : all_cells) {
    std::vector<int> places(cells.size(), -1);
    for (int row = 0; row < trials.size(); ++row) {
      int& place = places[cells.codes[row]];
      if (place < 0) {
        place = named.size();
        named.push_back(StimulusId(cells.levels[cells.codes[row]]).substr(folder.size()));
        if (stimuli.has_value()) {
          const absl::StatusOr<int> set_row = lookup.RowOf(named.back());
          if (!set_row.ok()) return Within(trials.Place(row), set_row.status());
          set_rows.push_back(*set_row);
          named.back() = set.ids(*set_row);
        } else if (const absl::Status status = spellings.Add(named.back()); !status.ok()) {
          return Within(trials.Place(row), status);
        }
      }
      cells.codes[row] = place;
    }
    found.codes.push_back(std::move(cells.codes));
  }
  Factor ids = Factor::Of(std::vector<std::string_view>(named.begin(), named.end()));
  for (std::vector<int>& codes : found.codes) {
    for (int& code : codes) code = ids.codes[code];
  }
  found.ids = std::move(ids.levels);
  if (!stimuli.has_value()) return found;

  std::vector<int> rows(found.size());
  std::vector<std::string> unused = ToVector(set.ids());
  for (size_t i = 0; i < named.size(); ++i) unused[rows[ids.codes[i]] = set_rows[i]].clear();
  CarryAttributes(set.attributes(), rows, found.attributes);
  std::erase(unused, "");
  if (!unused.empty()) {
    found.notes.push_back(absl::StrCat("No trial names ", unused.size(), " of the stimuli in ",
                                       Quoted(stimuli.label()), ": ", QuotedList(unused), "."));
  }
  return found;
}

v1::Dimension TrialStimuli::PairDimension() const {
  v1::Dimension pair = MakePairDimension(size(), ids);
  *pair.mutable_attributes() = attributes;
  return pair;
}

}  // namespace likeness::statistics
