#include "services/statistics/behaviour/familiarity.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "common/data/names.h"
#include "common/errors/wording.h"

namespace likeness::statistics::behaviour {
namespace {

constexpr std::string_view kField = "familiarity_columns";
constexpr std::string_view kKnownWords =
    "known know knows familiar familiarity recognised recognized";
constexpr std::string_view kUnknownWords = "unknown unfamiliar";

// Whether a participant knows a stimulus. Names that the trials lack are passed over.
class Answers {
 public:
  Answers(const Trials& sheet, NameIndex participants, NameIndex stimuli)
      : sheet_(sheet), participants_(std::move(participants)), stimuli_(std::move(stimuli)) {}

  absl::Status Read(const Texts& typed);
  KnownStimuli& known() { return known_; }

 private:
  int Code(std::string_view name, bool of_stimulus) const {
    return of_stimulus ? stimuli_.Find(StimulusId(name)) : participants_.Find(name);
  }
  std::vector<int> Codes(const Factor& names, bool of_stimuli) const;
  absl::Status Add(const std::string& column, absl::FunctionRef<std::pair<int, int>(int row)> key);
  absl::Status ReadLong(const std::optional<std::string>& participants, const std::string& stimuli,
                        const std::string& answers);
  absl::Status ReadWide(const std::string& id_column, bool rows_are_stimuli);
  absl::Status ReadLists(const std::string& participants, const std::string& lists);
  bool HoldsLists(const std::string& column) const;

  const Trials& sheet_;
  NameIndex participants_, stimuli_;
  KnownStimuli known_;
};

std::vector<int> Answers::Codes(const Factor& names, bool of_stimuli) const {
  std::vector<int> by_level = {NameIndex::kNone}, by_row;
  for (const std::string& name : names.levels) by_level.push_back(Code(name, of_stimuli));
  for (const int level : names.codes) by_row.push_back(by_level[level - Factor::kMissing]);
  return by_row;
}

absl::Status Answers::Add(const std::string& column,
                          absl::FunctionRef<std::pair<int, int>(int row)> key_of) {
  ASSIGN_OR_RETURN(const std::vector<double> answers,
                   sheet_.YesOrNo(column, "known familiar", kUnknownWords));
  for (int row = 0; row < sheet_.size(); ++row) {
    const std::pair<int, int> key = key_of(row);
    if (key.first < 0 || key.second < 0 || std::isnan(answers[row])) continue;
    const bool known = answers[row] == 1;
    if (known_.try_emplace(key, known).first->second == known) continue;
    return BadInput(sheet_.Place(row), ": ", Quoted(column),
                    " contradicts an earlier answer for this participant and stimulus. Keep one.");
  }
  return absl::OkStatus();
}

absl::Status Answers::ReadLong(const std::optional<std::string>& participants,
                               const std::string& stimuli, const std::string& answers) {
  if (HasWord(answers, kUnknownWords)) {
    return BadInput("The column ", Quoted(answers),
                    " seems to say yes for what is not known. Give one that says what is known.");
  }
  ASSIGN_OR_RETURN(const Factor people, participants ? sheet_.Levels(*participants)
                                                     : absl::StatusOr<Factor>(sheet_.Files()));
  ASSIGN_OR_RETURN(const Factor items, sheet_.Levels(stimuli));
  const std::vector<int> who = Codes(people, false), what = Codes(items, true);
  return Add(answers, [&](int row) { return std::pair(who[row], what[row]); });
}

absl::Status Answers::ReadWide(const std::string& id_column, bool rows_are_stimuli) {
  ASSIGN_OR_RETURN(const Factor names, sheet_.Levels(id_column));
  const std::vector<int> rows = Codes(names, rows_are_stimuli);
  for (const std::string& column : sheet_.columns()) {
    const int code = Code(column, !rows_are_stimuli);
    if (column == id_column || code == NameIndex::kNone) continue;
    RETURN_IF_ERROR(Add(column, [&](int row) {
      return rows_are_stimuli ? std::pair(code, rows[row]) : std::pair(rows[row], code);
    }));
  }
  return absl::OkStatus();
}

// A column of numbers may as well count the unknown stimuli as name one.
bool Answers::HoldsLists(const std::string& column) const {
  if (!HasWord(column, kUnknownWords) || sheet_.Numbers(column).ok()) return false;
  return !sheet_.YesOrNo(column, "known familiar", kUnknownWords).ok();
}

// Each participant who has a row knows all but the stimuli that their cells list.
absl::Status Answers::ReadLists(const std::string& participants, const std::string& lists) {
  ASSIGN_OR_RETURN(const Factor people, sheet_.CompleteLevels(participants));
  ASSIGN_OR_RETURN(const Factor cells, sheet_.Levels(lists));
  const std::vector<int> who = Codes(people, false);
  const std::set<int> all = stimuli_.Codes();
  for (const int person : std::set(who.begin(), who.end())) {
    if (person == NameIndex::kNone) continue;
    for (const int stimulus : all) known_[{person, stimulus}] = true;
  }
  for (int row = 0; row < sheet_.size(); ++row) {
    if (who[row] == NameIndex::kNone || cells.codes[row] == Factor::kMissing) continue;
    const std::string& cell = cells.levels[cells.codes[row]];
    std::vector<std::string_view> names = {cell};
    if (Code(cell, true) == NameIndex::kNone) {
      names = absl::StrSplit(cell, absl::ByAnyChar(",;|\n[]\""), absl::SkipWhitespace());
    }
    for (std::string_view name : names) {
      name = absl::StripAsciiWhitespace(name);
      if (const int stimulus = Code(name, true); stimulus != NameIndex::kNone) {
        known_[{who[row], stimulus}] = false;
      } else if (!IsOneOf(name, "none -")) {
        return BadInput(sheet_.Place(row), ": ", Quoted(lists), " lists ", Quoted(name),
                        ", which no trial names. Spell it as the trials do, or take it out.");
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Answers::Read(const Texts& typed) {
  FreeColumns free(sheet_);
  ASSIGN_OR_RETURN(const std::vector<std::string> mapped, free.TakeAll(typed, kField));
  if (mapped.size() == 3) return ReadLong(mapped[0], mapped[1], mapped[2]);
  const auto headers = [&](bool of_stimuli) {
    return free.Matching([&](auto name) { return Code(name, of_stimuli) >= 0; }).size();
  };
  const auto says_known = [](auto name) {
    return HasWord(name, kKnownWords) || HasWord(name, kUnknownWords);
  };
  const std::vector<std::string> people = free.Matching(NamesParticipants);
  const std::vector<std::string> answers = free.Matching(says_known);
  std::vector<std::string> items = free.Matching(NamesStimuli);
  if (typed.empty() && answers.size() == 1 && people.size() <= 1) {
    const auto person = people.empty() ? std::nullopt : std::optional(people[0]);
    if (person && HoldsLists(answers[0])) return ReadLists(*person, answers[0]);
    free.Take(answers[0]);
    free.Take(person.value_or(""));
    std::erase(items, kFileColumn);
    if (items.empty()) items = free.names();
    KeepPreferred(items, [](const std::string& name) { return name != kFileColumn; });
    if (items.size() == 1) return ReadLong(person, items[0], answers[0]);
  } else if (typed.empty() && answers.empty()) {
    const bool stimuli_above = headers(true) > 0, people_above = headers(false) > 0;
    if (stimuli_above && people.size() == 1) return ReadWide(people[0], false);
    // Where both are numbered, only the name of the first column tells which is which.
    const std::string& first = sheet_.columns()[0];
    const bool names_items = NamesStimuli(first) && !IsOneOf(first, "id name row");
    if (people_above && (!stimuli_above || names_items)) return ReadWide(first, true);
    if (stimuli_above && !people_above) return ReadWide(first, false);
  }
  return AtField(
      kField, BadInput("How does ", sheet_.Name(), " say who knows what? For a long table, give ",
                       Option(kField), " its columns of participants, stimuli and answers. A ",
                       "wide one needs a column \"participant\" and one for each stimulus, or ",
                       "a first column \"stimulus\" and one for each participant. Lists of names ",
                       "need the columns \"participant\" and \"unknown\". The columns are ",
                       QuotedList(sheet_.columns(), 30), "."));
}

}  // namespace

absl::StatusOr<KnownStimuli> ReadKnownStimuli(const Trials& sheet, const Texts& typed,
                                              NameIndex participants, NameIndex stimuli) {
  Answers answers(sheet, std::move(participants), std::move(stimuli));
  RETURN_IF_ERROR(answers.Read(typed));
  return std::move(answers.known());
}

absl::StatusOr<Familiarity> Familiarity::Read(const v1::AverageRatingsRequest& request,
                                              const Trials& trials, const RatingTable& table) {
  const Design& design = table.design;
  ASSIGN_OR_RETURN(const Trials sheet, Trials::Stack(request.familiarity(), {}));
  ASSIGN_OR_RETURN(NameIndex stimuli, IndexOfStimuli(trials, table.pair_columns, table.stimuli));
  ASSIGN_OR_RETURN(const KnownStimuli answers,
                   ReadKnownStimuli(sheet, request.familiarity_columns(),
                                    NameIndex(design.participants().levels), std::move(stimuli)));

  Familiarity found{std::vector<bool>(design.judgements())};
  std::vector<int> last_counted(table.stimuli.size(), -1);
  for (int rdm = 0; rdm < design.rdms(); ++rdm) {
    const int participant = design.ParticipantOf(rdm);
    double stated = 0, unknown = 0;
    for (const int judgement : design.JudgementsOf(rdm)) {
      for (int side = 0; side < 2; ++side) {
        const int stimulus = table.StimulusOf(judgement, side);
        const auto answer = answers.find({participant, stimulus});
        const bool* known = answer == answers.end() ? nullptr : &answer->second;
        if (!known && std::isnan(table.ratings[judgement])) continue;
        if (!known) {
          return BadInput(design.Place(judgement), ": ", sheet.Name(), " does not say whether ",
                          Quoted(design.participants().levels[participant]), " knows ",
                          Quoted(table.stimuli.ids[stimulus]), ". Add that answer.");
        }
        if (!*known) found.has_unknown[judgement] = true;
        if (std::exchange(last_counted[stimulus], rdm) == rdm) continue;
        stated += 1;
        unknown += !*known;
      }
    }
    found.unknown_share.push_back(unknown / stated);
  }
  return found;
}

}  // namespace likeness::statistics::behaviour
