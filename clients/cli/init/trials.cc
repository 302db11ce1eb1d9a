#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "clients/cli/init/survey.h"
#include "common/data/columns.h"
#include "common/data/names.h"
#include "common/data/text_columns.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"

namespace likeness::cli {
namespace {

// For a refusal that asks what the responses mean, and starts with their column.
Settings AskAboutResponses(std::string_view refusal, const v1::Table& table) {
  const std::vector<std::string> quoted = QuotedIn(refusal);
  const v1::Column* column = nullptr;
  for (size_t i = 0; i < quoted.size() && !column; ++i)
    column = FindColumn(table.columns(), quoted[i]);
  if (column == nullptr || !absl::StrContains(refusal, "--old-response")) return {};
  std::vector<std::string> values = TextsOf(*column);
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  std::erase(values, "");
  if (values.size() < 2) return {};
  if (values.size() == 2 || column->numbers().empty()) {
    return {{"old_response", values[0],
             absl::StrCat("Which response means \"old\"? There are ", QuotedList(values), ".")},
            {"new_response", values[1], "And which means \"new\"?"}};
  }
  double low = INFINITY, high = -INFINITY;
  for (const double number : column->numbers()) {
    low = std::fmin(low, number);
    high = std::fmax(high, number);
  }
  return {{"sure_new", FormatNumber(low),
           absl::StrCat("The responses run from ", FormatNumber(low), " to ", FormatNumber(high),
                        ". Which end of the scale means \"surely new\"?")},
          {"sure_old", FormatNumber(high), "Which means \"surely old\"?"},
          {"old_from", FormatNumber(high),
           "On the way from new to old, which is the first response that counts as \"old\"?"}};
}

// For a test whose columns have names of their own, such as PsychoPy's "oldNew" and "resp.keys".
Settings GuessOldNewColumns(const v1::Table& table) {
  constexpr std::string_view kResponses = "response resp rating answer key keys";
  using Names = std::vector<std::string>;
  const auto is_timing_or_score = [](const std::string& name) {
    return HasWord(name, "rt time duration started stopped corr correct");
  };
  Names marks = ColumnNames(table.columns()), responses, images;
  std::erase_if(marks, [&](const std::string& name) {
    return !HasWord(name, "old oldnew") || HasWord(name, kResponses) || is_timing_or_score(name);
  });
  if (marks.size() != 1) return {};
  const Names marked = TextsOf(*FindColumn(table.columns(), marks[0]));
  for (const v1::Column& column : table.columns()) {
    // Other routines have their own columns, which are empty in the test's rows.
    const Names cells = TextsOf(column);
    size_t row = 0;
    while (row < cells.size() && (cells[row].empty() || marked[row].empty())) ++row;
    if (row == cells.size() || is_timing_or_score(column.name())) continue;
    if (HasWord(column.name(), kResponses)) responses.push_back(column.name());
    if (IsImageName(cells[row])) images.push_back(column.name());
  }
  if (responses.empty()) return {};
  Settings columns = {
      {.key = "old_column",
       .value = marks[0],
       .remark = "This must say what each stimulus was, and not what was answered."},
      {"response_column", responses[0]}};
  if (responses.size() > 1) {
    columns.back().question =
        "Which column holds the responses? Write one of " + QuotedList(responses) + ".";
  }
  if (images.size() == 1) columns.push_back({"stimulus_column", images[0]});
  if (table.sources_size() > 1 &&
      std::ranges::none_of(ColumnNames(table.columns()), NamesParticipants)) {
    columns.push_back({"participant_column", "file"});
  }
  return columns;
}

absl::StatusOr<Source> AsRecognition(Source trials, Prober& prober) {
  trials.kind = Source::kRecognition;
  trials.command = "memory";
  trials.summary = "old/new trials";
  const v1::Table& table = trials.data.table();
  absl::Status status = prober.Analyse(trials);
  if (!status.ok() && AskAboutResponses(status.message(), table).empty()) {
    trials.settings = GuessOldNewColumns(table);
    if (!trials.settings.empty()) status = prober.Analyse(trials);
  }
  if (status.ok()) return trials;
  const Settings questions = AskAboutResponses(status.message(), table);
  if (questions.empty()) return status;
  trials.settings.insert(trials.settings.end(), questions.begin(), questions.end());
  return trials;
}

absl::StatusOr<Source> AsJudgements(Source trials, std::string command, Settings settings,
                                    Prober& prober) {
  trials.kind = Source::kJudgements;
  trials.command = std::move(command);
  trials.settings = std::move(settings);
  RETURN_IF_ERROR(prober.Analyse(trials));
  trials.summary =
      absl::StrCat(trials.command, " of ", Counted(trials.stimulus_count, "stimulus", "stimuli"),
                   " by ", Counted(trials.participants, "participant"));
  return trials;
}

v1::Input InputOf(const Source& source) {
  v1::Input input;
  if (source.digests.empty()) {
    *input.mutable_value() = source.data;
  } else {
    input.set_digest(source.digests[0]);
  }
  return input;
}

// The list's attributes that name all of these stimuli, each once.
std::vector<std::string> KeysFor(const v1::StimulusSet& named, const v1::StimulusSet& list) {
  std::vector<std::string> keys;
  for (const v1::Column& column : list.attributes()) {
    const std::vector<std::string> cells = TextsOf(column);
    const std::set<std::string> values(cells.begin(), cells.end());
    if (values.size() == cells.size() && !named.ids().empty() &&
        std::ranges::all_of(named.ids(), [&](auto& id) { return values.contains(id); })) {
      keys.push_back(column.name());
    }
  }
  return keys;
}

bool Join(Source& trials, const Source& stimuli, std::optional<Setting> key, Prober& prober) {
  Source joined = trials;
  if (key) joined.settings.push_back(*key);
  if (!prober.Analyse(joined, {{"stimuli", InputOf(stimuli)}}).ok()) return false;
  joined.summary = trials.summary;
  joined.named = &stimuli;
  trials = std::move(joined);
  return true;
}

// PsychoPy's tables name images by their paths from the experiment's folder.
bool JoinByPaths(Source& trials, const std::vector<const Source*>& candidates, const Folder& folder,
                 Survey& survey, Prober& prober) {
  for (const Source* images : candidates) {
    const std::string& path = images->paths[0];
    if (images->kind != Source::kImages || path == ".") continue;
    AddImageSet(folder, ParentOf(path), survey);
    if (Join(trials, survey.sources.back(), std::nullopt, prober)) return true;
    survey.sources.pop_back();
  }
  return false;
}

bool IsStudyPhase(Source test, const Source& phase, const Settings& more, Prober& prober) {
  Prober::Inputs inputs = {{"stimuli", InputOf(*test.named)}};
  for (size_t i = 0; i < phase.digests.size(); ++i) {
    v1::Input& file = inputs.emplace("studied", v1::Input())->second;
    file.set_digest(phase.digests[i]);
    file.set_label(phase.paths[i]);
  }
  test.settings.insert(test.settings.end(), more.begin(), more.end());
  return prober.Analyse(test, inputs).ok();
}

// The step refuses a list that contradicts a trial's old or new mark, so a wrong guess fails.
void FindStudyPhase(Source& test, Survey& survey, Prober& prober) {
  const auto says_studied = [](std::string_view name) {
    return HasWord(name, "study studied learning encoding");
  };
  for (const v1::Column& column : test.data.table().columns()) {
    Settings rows = {{"studied_where", column.name() + "!="}};
    if (!test.names_participants) rows.push_back({"studied_by", "file"});
    if (says_studied(column.name()) && std::ranges::any_of(column.texts(), IsImageName) &&
        IsStudyPhase(test, test, rows, prober)) {
      test.studied = &test;
      test.studied_settings = std::move(rows);
      return;
    }
  }
  // One table, or one for each participant. A bare list has been read as stimuli.
  std::map<std::string, std::vector<std::string>> alike;
  for (const auto& [path, reason] : survey.unused) alike[WithoutDigits(path)].push_back(path);
  const auto is_spare_list = [&](const Source& each) {
    return each.kind == Source::kList &&
           std::ranges::count(survey.sources, &each, &Source::named) == 0;
  };
  for (const Source& each : survey.sources) {
    if (is_spare_list(each)) alike[WithoutDigits(each.paths[0])].push_back(each.paths[0]);
  }
  for (const auto& [pattern, paths] : alike) {
    Source phase{Source::kStudyPhase, paths, v1::CONTENT_TABLE};
    if (!says_studied(pattern) || !prober.ImportEach(phase).ok() ||
        !IsStudyPhase(test, phase, {}, prober)) {
      continue;
    }
    phase.summary = "the stimuli that were studied";
    for (const std::string& path : paths) survey.unused.erase(path);
    for (Source& each : survey.sources) {
      if (std::ranges::count(paths, each.paths[0]) > 0) each.kind = Source::kStudyPhase;
    }
    test.studied = &survey.sources.emplace_back(std::move(phase));
    return;
  }
}

}  // namespace

absl::StatusOr<Source> AsArrangements(const std::vector<std::string>& paths, Prober& prober) {
  Source trials{Source::kJudgements, paths, v1::CONTENT_ARRANGEMENTS};
  RETURN_IF_ERROR(prober.ImportEach(trials));
  return AsJudgements(std::move(trials), "arrangements", {}, prober);
}

absl::StatusOr<Source> AsTrials(const Source& table, Prober& prober) {
  const Setting direction = {"higher_is", "similar",
                             "Does a higher rating mean more alike? Write similar or dissimilar."};
  // Each kind, with the words of columns that make its refusal the one to give.
  const std::pair<std::string_view, std::function<absl::StatusOr<Source>()>> kinds[] = {
      {"choice chosen winner odd", [&] { return AsJudgements(table, "triplets", {}, prober); }},
      {"old", [&] { return AsRecognition(table, prober); }},
      {"", [&] { return AsArrangements(table.paths, prober); }},
      {"rating ratings", [&] { return AsJudgements(table, "ratings", {direction}, prober); }}};
  absl::Status refusal = absl::NotFoundError("It is no table of trials.");
  for (const auto& [words, read] : kinds) {
    absl::StatusOr<Source> trials = read();
    if (trials.ok()) return trials;
    const auto hints = [&](const v1::Column& column) { return HasWord(column.name(), words); };
    if (absl::IsNotFound(refusal) && std::ranges::any_of(table.data.table().columns(), hints)) {
      refusal = BadInput(trials.status().message());
    }
  }
  return refusal;
}

void FindFamiliarity(Survey& survey, Prober& prober) {
  constexpr size_t kMostTables = 50;
  std::vector<Source*> ratings;
  std::vector<std::pair<std::string, Source*>> tables;
  for (Source& each : survey.sources) {
    if (each.command == "ratings") ratings.push_back(&each);
    if ((each.kind == Source::kList || each.kind == Source::kFeatures) &&
        std::ranges::count(survey.sources, &each, &Source::named) == 0) {
      tables.emplace_back(each.paths[0], &each);
    }
  }
  if (ratings.empty()) return;
  for (const auto& [path, reason] : survey.unused) tables.emplace_back(path, nullptr);
  std::erase_if(tables, [](auto& each) { return !IsOneOf(Extension(each.first), kTables); });
  tables.resize(std::min(tables.size(), kMostTables));
  const auto says_known = [](std::string_view name) {
    return HasWord(name, "known unknown familiar unfamiliar familiarity");
  };
  for (auto& [path, kept] : tables) {
    Source sheet{Source::kFamiliarity, {path}, v1::CONTENT_TABLE};
    if (!prober.ImportEach(sheet).ok() || !sheet.names_participants ||
        !(says_known(BaseName(path)) ||
          std::ranges::any_of(ColumnNames(sheet.data.table().columns()), says_known))) {
      continue;
    }
    for (Source* trials : ratings) {
      Prober::Inputs inputs = {{"familiarity", InputOf(sheet)}};
      if (trials->named) inputs.emplace("stimuli", InputOf(*trials->named));
      Source screened = *trials;
      if (trials->familiarity || !prober.Analyse(screened, inputs).ok()) continue;
      if (kept == nullptr) kept = &survey.sources.emplace_back();
      *kept = sheet;
      trials->familiarity = kept;
      survey.unused.erase(path);
    }
  }
}

void JoinTrials(Source& trials, const Folder& folder, Survey& survey, Prober& prober) {
  std::vector<const Source*> candidates;
  for (const Source& source : survey.sources) {
    if ((source.kind == Source::kImages || source.kind == Source::kList) &&
        source.stimulus_count >= trials.stimulus_count) {
      candidates.push_back(&source);
    }
  }
  // Images before lists, and of those the ones that lie nearest.
  std::ranges::stable_sort(candidates, {}, [&](const Source* each) {
    return std::pair(each->kind, -Nearness(*each, trials));
  });
  // The step would also take "faces/1" for the "1" of a folder of houses, so that comes last.
  std::vector<const Source*> without_folder;
  const auto has_path = [](const std::string& id) { return absl::StrContains(id, '/'); };
  bool tried_paths = false;
  for (const Source* stimuli : candidates) {
    // A list may spell the names as the trials do, but gives networks nothing to see.
    if (stimuli->kind == Source::kList && !std::exchange(tried_paths, true) &&
        JoinByPaths(trials, candidates, folder, survey, prober)) {
      break;
    }
    const auto &named = trials.stimuli().ids(), &ids = stimuli->stimuli().ids();
    if (!named.empty() && has_path(named[0]) && std::ranges::count(ids, named[0]) == 0) {
      without_folder.push_back(stimuli);
    } else if (Join(trials, *stimuli, std::nullopt, prober)) {
      break;
    }
    const std::vector<std::string> keys = KeysFor(trials.stimuli(), stimuli->stimuli());
    if (keys.empty()) continue;
    Setting key = {"stimulus_key", keys[0]};
    if (keys.size() > 1) {
      key.question =
          "By which column do the trials name the stimuli? Write one of " + QuotedList(keys) + ".";
    }
    if (Join(trials, *stimuli, key, prober)) break;
  }
  if (!trials.named && !tried_paths) JoinByPaths(trials, candidates, folder, survey, prober);
  for (const Source* stimuli : without_folder) {
    if (trials.named || Join(trials, *stimuli, std::nullopt, prober)) break;
  }
  if (trials.kind == Source::kRecognition && trials.named) FindStudyPhase(trials, survey, prober);
}

}  // namespace likeness::cli
