#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "clients/cli/files/eeg_companions.h"
#include "clients/cli/init/participant_files.h"
#include "clients/cli/init/survey.h"
#include "common/data/columns.h"
#include "common/data/names.h"
#include "common/data/natural_order.h"
#include "common/data/text_columns.h"
#include "common/eeg/file_names.h"
#include "common/eeg/layout.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"

namespace likeness::cli {
namespace {

constexpr size_t kMostTriedAlone = 20;
// Of a condition, in each participant on average.
constexpr int kFewestTrials = 3, kPlentyOfTrials = 8;
constexpr size_t kMostConditionsListed = 40, kMostConditionsDecoded = 12;

using Counts = std::map<std::string, int64_t, decltype(&NaturalLess)>;

Counts CountValues(const Columns& columns, std::string_view name) {
  Counts counts(NaturalLess);
  if (const v1::Column* column = FindColumn(columns, name)) {
    for (const std::string& value : TextsOf(*column)) ++counts[value];
  }
  counts.erase("");
  return counts;
}

std::string Listed(const Counts& counts) {
  std::vector<std::string> items;
  for (const auto& [value, count] : counts) {
    if (items.size() == kMostConditionsListed) return absl::StrJoin(items, ", ") + " and more";
    items.push_back(absl::StrCat(Quoted(value), " (", count, ")"));
  }
  return items.empty() ? "none" : absl::StrJoin(items, ", ");
}

// Adds the questions for the step that reads it. Fails if there is nothing to decode.
absl::Status AskAboutConditions(Source& eeg) {
  const auto& dimensions = eeg.data.array().dimensions();
  const bool epoched = eeg.content == v1::CONTENT_EPOCHS;
  const v1::Timing& timing = dimensions.rbegin()->timing();
  const Columns& rows = epoched ? dimensions[0].attributes() : timing.events().columns();
  std::set<std::string> people;
  for (const v1::RecordingRun& run : timing.runs()) people.insert(run.participant());
  eeg.participants =
      std::max<int64_t>({1, std::ssize(people),
                         epoched ? std::ssize(CountValues(rows, eeg::kParticipantAttribute)) : 0});
  const Counts counts = CountValues(rows, epoched ? eeg::kConditionAttribute : eeg::kEventName);
  const auto having = [&](int trials) -> size_t {
    return std::ranges::count_if(
        counts, [&](const auto& each) { return each.second >= trials * eeg.participants; });
  };
  eeg.command = epoched ? "decode" : "preprocess";
  if (epoched && counts.size() < 2 && dimensions[0].size() >= 2 * kFewestTrials) {
    eeg.settings = {{"labels", "",
                     absl::StrCat("The trials have no two conditions. Name a table with a row for "
                                  "each. Or make the line condition_columns: NAME, with one of ",
                                  QuotedList(ColumnNames(rows), 20), ".")}};
  } else if (having(kFewestTrials) < 2) {
    return BadInput("It has no two conditions with enough trials to decode. Its ",
                    epoched ? "conditions" : "events", " are: ", Listed(counts), ".");
  } else if (!epoched) {
    eeg.settings = {
        {"events", "",
         absl::StrCat("Which events are trials? Write a list of two or more, such as [a, b], or "
                      "[\"faces=1,2\", \"houses=3,4\"] to join some. There are: ",
                      Listed(counts),
                      ". If you have a table with the columns code and condition, make the line "
                      "recode: TABLE.")},
        {"tmin", "", "When does an epoch start, in seconds from its event? Such as -0.2."},
        {"tmax", "", "And when does it end? Such as 0.8."}};
  } else if (having(kPlentyOfTrials) < counts.size() || counts.size() > kMostConditionsDecoded) {
    eeg.settings = {{"conditions", "",
                     absl::StrCat("Which conditions are to be decoded, pair by pair? Write a list, "
                                  "such as [a, b]. There are: ",
                                  Listed(counts), ".")}};
  }
  return absl::OkStatus();
}

absl::StatusOr<Source> Read(const std::vector<std::string>& paths, Prober& prober) {
  Source eeg{Source::kEeg, paths, v1::CONTENT_EPOCHS};
  if (const absl::Status epochs = prober.Import(eeg); !epochs.ok()) {
    eeg = {Source::kEeg, paths, v1::CONTENT_RECORDING};
    const absl::Status recording = prober.Import(eeg);
    if (!recording.ok())
      return recording.message().find("holds epochs") == std::string::npos ? recording : epochs;
  }
  return eeg;
}

bool IsBids(const std::string& path, const Folder& folder) {
  return folder.sizes.contains((path == "." ? "" : path + "/") + "dataset_description.json");
}

// The BIDS data set that the file is in, or else its folder's name without numbers.
std::string GroupOf(const std::string& file, const Folder& folder) {
  for (std::string at = ParentOf(file);; at = ParentOf(at)) {
    if (IsBids(at, folder)) return at;
    if (at == ".") return WithoutDigits(ParentOf(file));
  }
}

absl::Status AddTogether(const std::vector<std::string>& files, const std::string& group,
                         const Folder& folder, Prober& prober, Survey& survey) {
  const bool is_bids = IsBids(group, folder);
  const std::string common = is_bids ? group : CommonFolder(files);
  const bool loose = files.size() == 1 ? !is_bids : common == "." && ParentOf(files[0]) == ".";
  const std::vector<std::string> paths = loose ? files : std::vector{common};
  int64_t bytes = 0;
  for (const std::string& path : paths) bytes += folder.BytesIn(path);
  // Of a large data set, one file has to tell what all hold.
  const bool sampled = bytes > Prober::kMostBytes;
  ASSIGN_OR_RETURN(Source eeg, Read(sampled ? std::vector{files[0]} : paths, prober));
  if (const absl::Status status = AskAboutConditions(eeg); !status.ok()) {
    for (const std::string& file : files) survey.unused[file] = status.message();
    return absl::OkStatus();
  }
  const bool is_known = std::ranges::count(eeg.import, "files_are", &Setting::key) == 0;
  if (sampled || !is_known) eeg.remarks.clear();  // They would be of one file, or of a guess.
  if (!sampled) {
    eeg.summary = absl::StrCat(Spelling(eeg.content), " of ",
                               Counted(eeg.participants, is_known ? "participant" : "file"), ", ",
                               eeg.summary);
  } else {
    eeg.paths = paths;
    eeg.participants = std::ssize(files);
    eeg.summary = absl::StrCat(Counted(eeg.participants, "file"),
                               ", of which only the first was read: ", eeg.summary);
  }
  survey.sources.push_back(std::move(eeg));
  return absl::OkStatus();
}

// Takes folders such as 01_ann, 02_bob and 03_cy together, if they read as a participant each.
// Returns their files.
std::set<std::string> AddPeoplesFolders(const std::vector<std::string>& all, const Folder& folder,
                                        Prober& prober, Survey& survey) {
  std::set<std::string> taken;
  for (const auto& [files, people, numbered] : FoldersOfPeople(all)) {
    const auto is_taken = [&](const std::string& file) { return taken.contains(file); };
    Survey trial;
    if (std::ranges::any_of(files, is_taken) ||
        !AddTogether(files, "", folder, prober, trial).ok() || trial.sources.empty()) {
      continue;
    }
    Source& eeg = trial.sources[0];
    const bool sampled = folder.BytesIn(eeg.paths[0]) > Prober::kMostBytes;
    if (!sampled && eeg.participants != people) continue;
    eeg.may_not_be_participants = !numbered;
    survey.sources.push_back(std::move(eeg));
    taken.insert(files.begin(), files.end());
  }
  return taken;
}

}  // namespace

std::vector<std::string> FindEeg(const Folder& folder, Prober& prober, Survey& survey) {
  std::map<std::string, std::vector<std::string>> groups;
  for (const auto& [path, size] : folder.sizes) {
    if (!IsOneOf(Extension(path), eeg::kHeaderExtensions)) continue;
    if (!folder.sizes.contains(eeg::FirstFifPart(path)))
      groups[GroupOf(path, folder)].push_back(path);
  }
  std::vector<std::string> dealt_with, outside_bids;
  for (const auto& [group, files] : groups) {
    if (!IsBids(group, folder)) outside_bids.insert(outside_bids.end(), files.begin(), files.end());
  }
  const std::set<std::string> taken = AddPeoplesFolders(outside_bids, folder, prober, survey);
  for (auto& [group, files] : groups) {
    std::erase_if(files, [&](const std::string& file) { return taken.contains(file); });
    if (files.empty()) continue;
    const absl::Status together = AddTogether(files, group, folder, prober, survey);
    for (size_t i = 0; i < files.size() && !together.ok(); ++i) {
      const bool alone = files.size() > 1 && files.size() <= kMostTriedAlone;
      const absl::Status status =
          alone ? AddTogether({files[i]}, "", folder, prober, survey) : together;
      if (!status.ok()) survey.unused[files[i]] = status.message();
    }
  }
  // What belongs to an EEG file is no data of its own.
  for (const auto& [path, size] : folder.sizes) {
    const std::string group = GroupOf(path, folder);
    if (!groups.contains(group)) continue;
    if (IsEegFile(path) || !eeg::BidsEntity(path, "sub").empty() ||
        IsOneOf(BaseName(path), "dataset_description.json participants.tsv participants.json")) {
      dealt_with.push_back(path);
    }
  }
  return dealt_with;
}

}  // namespace likeness::cli
