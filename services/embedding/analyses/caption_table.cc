#include "services/embedding/analyses/caption_table.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/data/check_spellings.h"
#include "common/data/names.h"
#include "common/data/natural_order.h"
#include "common/data/table.h"
#include "common/data/text_columns.h"
#include "common/errors/wording.h"

namespace likeness::embedding {
namespace {

using Chosen = std::vector<const v1::Column*>;

std::vector<std::string> NamesOf(const Chosen& columns) {
  std::vector<std::string> names;
  for (const v1::Column* column : columns) names.push_back(column->name());
  return names;
}

Chosen Those(Chosen columns, absl::FunctionRef<bool(const v1::Column&)> keep) {
  std::erase_if(columns, [&](const v1::Column* column) { return !keep(*column); });
  return columns;
}

bool Matches(std::string_view name, std::string_view pattern) {
  return absl::ConsumeSuffix(&pattern, "*") ? absl::StartsWithIgnoreCase(name, pattern)
                                            : absl::EqualsIgnoreCase(name, pattern);
}

// In the table's order. Each pattern must match.
absl::StatusOr<Chosen> Matching(const Chosen& all, const std::vector<std::string>& patterns) {
  const std::vector<std::string> names = NamesOf(all);
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(names, [&](auto& name) { return Matches(name, pattern); })) continue;
    return BadInput("It has no column ", Quoted(pattern), ".", DidYouMean(pattern, names),
                    " Its columns are ", QuotedList(names, 30), ".");
  }
  return Those(all, [&](const v1::Column& column) {
    return std::ranges::any_of(patterns, [&](auto& each) { return Matches(column.name(), each); });
  });
}

absl::StatusOr<Chosen> FindCaptionColumns(const Chosen& all,
                                          const std::vector<std::string>& wanted) {
  if (!wanted.empty()) return Matching(all, absl::StrSplit(absl::StrJoin(wanted, ","), ','));
  Chosen found =
      Those(all, [](auto& column) { return !column.texts().empty() && NamesTexts(column.name()); });
  if (found.empty()) {
    found = Those(all, [](auto& column) { return HoldsProse(ToVector(column.texts())); });
  }
  if (found.empty()) {
    return BadInput("None of its columns (", QuotedList(NamesOf(all), 30),
                    ") seems to hold captions. Name them with --caption-columns.");
  }
  // A short caption does not keep "rater7" out of the series "rater1", "rater2" and so on.
  const std::string stem = WithoutDigits(found[0]->name());
  const auto in_series = [&](const v1::Column& column) {
    return absl::EqualsIgnoreCase(WithoutDigits(column.name()), stem) && !column.texts().empty();
  };
  if (Those(found, in_series).size() == found.size()) return Those(all, in_series);
  return BadInput("The columns ", QuotedList(NamesOf(found), 30),
                  " could each hold captions. Choose with --caption-columns.");
}

absl::StatusOr<const v1::Column*> FindStimulusColumn(const Chosen& others, const v1::Table& table,
                                                     const std::string& wanted) {
  Chosen found = Those(others, [](auto& column) { return NamesStimuli(column.name()); });
  if (!wanted.empty()) {
    ASSIGN_OR_RETURN(found, Matching(others, {wanted}));
  } else if (found.empty()) {
    found = Those(others, [](auto& column) {
      return !column.texts().empty() && std::ranges::all_of(column.texts(), IsImageName);
    });
    if (found.empty()) found = others;
  } else if (found.size() > 1 && table.sources_size() > 1) {
    // An import of several files adds it.
    found = Those(found, [](auto& column) { return column.name() != "file"; });
  }
  if (found.size() == 1) return found[0];
  if (found.empty()) return BadInput("It has only captions. Add a column that names the stimulus.");
  return BadInput("The columns ", QuotedList(NamesOf(found)),
                  " could each name the stimulus. Choose one with --stimulus-column.");
}

}  // namespace

absl::StatusOr<CaptionTable> ReadCaptionTable(const v1::ChooseCaptionsRequest& request) {
  const v1::Table& table = request.captions().value().table();
  Chosen all;
  for (const v1::Column& column : table.columns()) all.push_back(&column);
  const absl::StatusOr<Chosen> columns =
      FindCaptionColumns(all, ToVector(request.caption_columns()));
  RETURN_IF_ERROR(AtField("caption_columns", columns.status()));
  const absl::StatusOr<const v1::Column*> ids = FindStimulusColumn(
      Those(all, [&](auto& column) { return std::ranges::count(*columns, &column) == 0; }), table,
      request.stimulus_column());
  RETURN_IF_ERROR(AtField("stimulus_column", ids.status()));

  std::map<std::string, std::vector<std::string>, decltype(&NaturalLess)> by_id(NaturalLess);
  int64_t empty_cells = 0;
  for (int row = 0; row < RowCount(table); ++row) {
    const std::string id = StimulusId(CellText(**ids, row));
    if (id.empty()) {
      return BadInput("Row ", row + 1, " below the header names no stimulus in the column ",
                      Quoted((*ids)->name()), ". Fill it in, or remove the row.");
    }
    std::vector<std::string>& captions = by_id[id];
    for (const v1::Column* column : *columns) {
      std::string caption = CellText(*column, row);
      const bool empty = absl::StripAsciiWhitespace(caption).empty();
      empty_cells += empty;
      if (!empty) captions.push_back(std::move(caption));
    }
  }
  CaptionTable read;
  std::vector<std::string> without;
  std::vector<std::string> names;
  for (auto& [id, captions] : by_id) {
    names.push_back(id);
    if (captions.empty()) without.push_back(id);
    read.stimuli.push_back({id, std::move(captions)});
  }
  // Where rows are grouped by it, a slip would split a stimulus's captions.
  if (std::ssize(names) < RowCount(table)) RETURN_IF_ERROR(CheckSpellings(names, (*ids)->name()));
  if (by_id.empty()) return BadInput("It has no rows.");
  if (!without.empty()) {
    return BadInput("There is no caption for ", QuotedList(without, 20),
                    ". Give each stimulus one, or remove it.");
  }
  if (std::ssize(*columns) + 1 < table.columns_size()) {
    read.notes.push_back(absl::StrCat("The captions are those in ", QuotedList(NamesOf(*columns)),
                                      ", and ", Quoted((*ids)->name()), " names their stimuli."));
  }
  if (empty_cells > 0) {
    read.notes.push_back(
        absl::StrCat("Cells without a caption were passed over: ", empty_cells, "."));
  }
  return read;
}

}  // namespace likeness::embedding
