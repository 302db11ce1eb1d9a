#include "services/statistics/behaviour/rating_table.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_split.h"
#include "common/data/names.h"
#include "common/errors/wording.h"
#include "services/statistics/analyses/phrases.h"

namespace likeness::statistics::behaviour {
namespace {

// Fewer numbered columns are as likely those of a pair's two stimuli.
constexpr size_t kFewestInSeries = 3;
// The rating, its pair, its RDM and its copies in the mean and in the reliability.
constexpr double kBytesPerJudgement = 120;

bool NamesJudgements(std::string_view name) {
  return !NamesReactionTimes(name) && (NamesRatings(name) || NamesSimilarities(name) ||
                                       NamesDissimilarities(name) || IsOneOf(name, "value slider"));
}

// "CB", for "CB_06" or "CB_*".
std::string StemOf(std::string_view name) {
  return std::string(name.substr(0, name.find_last_not_of("0123456789*?_-. ") + 1));
}

// "CB_", for "CB_06".
std::string_view PrefixOf(std::string_view name) {
  return name.substr(0, name.find_last_not_of("0123456789") + 1);
}

bool IsNumbered(std::string_view name) {
  return !name.empty() && IsDigits(name.substr(name.size() - 1));
}

absl::StatusOr<Raters> TypedRaters(FreeColumns& free, const Texts& typed) {
  Raters raters;
  bool named_groups = false;
  int patterns = 0, items = 0;
  for (std::string_view text : typed) {
    std::vector<std::string_view> listed = {text};
    std::string_view group;
    if (!free.trials().Named(text, "").ok()) {
      if (const size_t equals = text.find('='); equals != text.npos) {
        group = text.substr(0, equals);
        text.remove_prefix(equals + 1);
        named_groups = true;
      }
      listed = absl::StrSplit(text, ',');
    }
    for (const std::string_view item : listed) {
      const std::string pattern(item);
      const bool is_pattern = pattern.find_first_of("*?") != pattern.npos;
      std::vector<std::string> columns = free.Matching([&](std::string_view name) {
        return is_pattern && fnmatch(pattern.c_str(), std::string(name).c_str(), FNM_CASEFOLD) == 0;
      });
      if (columns.empty()) {
        ASSIGN_OR_RETURN(
            columns.emplace_back(),
            free.TakeOne(pattern, "rater_columns", [](auto) { return false; }, "a rater"));
      }
      for (const std::string& column : columns) {
        free.Take(column);
        raters.columns.push_back(column);
        raters.groups.push_back(group.empty() ? StemOf(pattern) : std::string(group));
      }
      patterns += is_pattern;
      ++items;
    }
  }
  if (!named_groups && (patterns < 2 || patterns < items)) raters.groups.clear();
  return raters;
}

// Series of numbered columns, such as "S_01" to "S_24". Several series are groups.
Raters NumberedRaters(const FreeColumns& free) {
  std::map<std::string, std::vector<std::string>> series;
  for (const std::string& name : free.Matching(IsNumbered)) {
    if (!NamesReactionTimes(name)) series[std::string(PrefixOf(name))].push_back(name);
  }
  std::erase_if(series, [&](const auto& each) {
    const std::vector<std::string>& names = each.second;
    const auto numeric = [&](const std::string& name) { return free.HoldsNumbers(name); };
    return names.size() < kFewestInSeries ||
           2 * std::ranges::count_if(names, numeric) <= std::ssize(names);
  });
  Raters raters;
  for (const auto& [prefix, names] : series) {
    const std::string stem = StemOf(prefix);
    raters.columns.insert(raters.columns.end(), names.begin(), names.end());
    if (series.size() > 1)
      raters.groups.resize(raters.columns.size(), stem.empty() ? "numbered" : stem);
  }
  return raters;
}

absl::Status AskForLayout(const Trials& trials, std::string_view why) {
  return AtField("rater_columns",
                 BadInput("In ", trials.Name(), ", ", why, " Name the raters' columns with ",
                          Option("rater_columns"), ", or the one column of ratings with ",
                          Option("rating_column"), ". The columns are ",
                          QuotedList(trials.columns(), 30), "."));
}

// None, for a long table.
absl::StatusOr<Raters> FindRaters(FreeColumns& free, const v1::AverageRatingsRequest& request,
                                  bool has_participants) {
  if (!request.rater_columns().empty()) return TypedRaters(free, request.rater_columns());
  if (has_participants || !request.rating_column().empty()) return Raters();
  const Raters raters = NumberedRaters(free);
  for (const std::string& column : raters.columns) free.Take(column);
  const std::vector<std::string> ratings = free.Matching(NamesJudgements);
  if (raters.columns.empty() && ratings.empty()) {
    return AskForLayout(free.trials(), "no column is named like ratings.");
  }
  if (raters.columns.empty() || ratings.empty()) return raters;
  return AskForLayout(free.trials(), absl::StrCat("the ratings could be ", QuotedList(ratings),
                                                  " or ", QuotedList(raters.columns, 3), "."));
}

}  // namespace

absl::StatusOr<RatingTable> RatingTable::Read(Trials& trials,
                                              const v1::AverageRatingsRequest& request,
                                              Context& context) {
  RatingTable table{.rows_left_out = trials.left_out(), .notes = trials.notes()};
  const bool limits_rt = !request.min_rt().empty() || !request.max_rt().empty();
  const bool typed_wide = !request.rater_columns().empty();
  if (typed_wide && !(request.participant_column().empty() && request.rating_column().empty())) {
    return AtField("rater_columns",
                   BadInput("A table with a column for each rater has no "
                            "participant_column or rating_column. Give one kind."));
  }
  FreeColumns free(trials);
  if (!request.pair_columns().empty()) {
    ASSIGN_OR_RETURN(table.pair_columns,
                     free.TakeStimuli(2, request.pair_columns(), "pair_columns"));
  }
  std::optional<std::string> participants;
  if (!typed_wide) {
    ASSIGN_OR_RETURN(participants, free.TakeParticipants(request.participant_column()));
  }
  ASSIGN_OR_RETURN(const Raters raters, FindRaters(free, request, participants.has_value()));
  table.rating_columns = raters.columns;
  if (raters.columns.empty()) {
    const bool plain = free.Has("rating");
    const auto usual = [&](auto name) {
      return plain ? IsOneOf(name, "rating") : NamesJudgements(name);
    };
    ASSIGN_OR_RETURN(table.rating_columns.emplace_back(),
                     free.TakeOne(request.rating_column(), "rating_column", usual, "the ratings"));
  }
  if (limits_rt && !raters.columns.empty()) {
    return BadInput(
        "Limits on reaction times need a table with a row for each trial. Leave out --min-rt and "
        "--max-rt.");
  }
  if (limits_rt) {
    ASSIGN_OR_RETURN(table.rt_column, free.TakeOne(request.rt_column(), "rt_column",
                                                   NamesReactionTimes, "the reaction times"));
  }
  if (table.pair_columns.empty()) {
    ASSIGN_OR_RETURN(table.pair_columns, free.TakeStimuli(2, {}, "pair_columns"));
  }
  if (!raters.columns.empty()) {
    const std::vector<std::string> unused =
        free.Matching([&](std::string_view name) { return free.HoldsNumbers(name); });
    table.notes.push_back(absl::StrCat(
        "The raters are ", Counted(raters.columns.size(), "column"), ": ",
        QuotedList(raters.columns, 3), ".",
        unused.empty() ? "" : " These were not taken for raters: " + QuotedList(unused) + "."));
    // Such as "S_04b" beside "S_03".
    const auto is_like_raters = [&](std::string_view name) {
      const std::string_view prefix = name.substr(0, name.find_first_of("0123456789"));
      return IsNumbered(name) ||
             (prefix != name && std::ranges::count(raters.columns, prefix, PrefixOf) > 0);
    };
    if (const auto odd = std::ranges::find_if(unused, is_like_raters);
        odd != unused.end() && !typed_wide) {
      return AskForLayout(trials, Quoted(*odd) + " may or may not be a rater.");
    }
  }
  const double judgements = 1.0 * trials.size() * table.rating_columns.size();
  RETURN_IF_ERROR(context.RequireMemory(judgements * kBytesPerJudgement, "Averaging the ratings"));

  ASSIGN_OR_RETURN(table.stimuli, ReadJudgedStimuli(trials, table.pair_columns, request.stimuli(),
                                                    request.stimulus_key()));
  std::ranges::copy(table.stimuli.notes, std::back_inserter(table.notes));
  ASSIGN_OR_RETURN(table.design, Design::Read(free, participants, raters, request.split_by(),
                                              request.average_over()));
  std::vector<int64_t> subjects;
  for (const std::string& column : table.rating_columns) {
    ASSIGN_OR_RETURN(const std::vector<double> numbers, trials.Numbers(column));
    for (int row = 0; row < trials.size(); ++row) {
      const bool is_code = std::ranges::count(request.missing_values(), numbers[row]) > 0;
      table.ratings.push_back(is_code ? NAN : numbers[row]);
      table.pairs.push_back(
          PairOf(table.stimuli.codes[0][row], table.stimuli.codes[1][row], table.stimuli.size()));
      subjects.push_back(std::isnan(table.ratings.back()) ? -1 : table.pairs.back());
    }
  }
  RETURN_IF_ERROR(table.design.CheckNotMixed(subjects));
  return table;
}

}  // namespace likeness::statistics::behaviour
