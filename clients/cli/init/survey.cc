#include "clients/cli/init/survey.h"

#include <algorithm>
#include <optional>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "clients/cli/init/participant_files.h"
#include "clients/cli/terminal/progress.h"
#include "common/data/columns.h"
#include "common/data/names.h"
#include "common/data/text_columns.h"
#include "common/errors/wording.h"

namespace likeness::cli {
namespace {

using Paths = std::vector<std::string>;

constexpr std::string_view kTables = "csv tsv txt dat xlsx xls ods";
constexpr std::string_view kArrays = "npy npz mat h5 hdf5";
constexpr int kMostTries = 200;
constexpr size_t kLongestList = 1000, kMostVariables = 30;
constexpr int kManyUnits = 20;

bool NamesFeatures(std::string_view path) {
  return HasWord(path, "feature features feats embedding embeddings vectors activations");
}

class Surveyor {
 public:
  Surveyor(const Folder& folder, Prober& prober, Survey& survey)
      : folder_(folder), prober_(prober), survey_(survey) {}

  void Run(const Paths& files) {
    waiting_.insert(files.begin(), files.end());
    // A file for each participant: alike but for their numbers, or all that a subfolder has.
    TryGroups(true, [](const std::string& path) { return WithoutDigits(path); });
    TryGroups(false,
              [](const std::string& path) { return ParentOf(path) + "/" + Extension(path); });
    Paths singles(waiting_.begin(), waiting_.end());
    std::ranges::stable_sort(singles, {}, [](auto& path) { return std::ranges::count(path, '/'); });
    ProgressBar bar(ProgressBar::Unit::kCount);
    int64_t done = 0;
    for (const std::string& path : singles) {
      bar.Show("Reading files", done++, std::ssize(singles));
      const absl::Status status = ++tries_ > kMostTries
                                      ? BadInput("There are too many files to read each.")
                                      : TryFile(path);
      if (!status.ok()) survey_.unused[path] = Reason(path, status);
    }
  }

 private:
  static std::string Reason(const std::string& path, const absl::Status& status) {
    return std::string(absl::StripPrefix(status.message(), absl::StrCat(BaseName(path), ": ")));
  }

  absl::Status Keep(Source source) {
    survey_.sources.push_back(std::move(source));
    return absl::OkStatus();
  }

  void TryGroups(bool numbered, absl::FunctionRef<std::string(const std::string&)> key_of) {
    std::map<std::string, Paths> groups;
    for (const std::string& path : waiting_) groups[key_of(path)].push_back(path);
    for (const auto& [key, files] : groups) {
      if (files.size() < 2 || (!numbered && ParentOf(files[0]) == ".") || ++tries_ > kMostTries / 2)
        continue;
      const std::string common = CommonFolder(files);
      const auto is_stranger = [&](const std::string& path) {
        return waiting_.contains(path) ? !std::ranges::binary_search(files, path)
                                       : IsImageName(path);
      };
      const bool fills_folder =
          common != "." && std::ranges::none_of(folder_.FilesIn(common), is_stranger) &&
          std::ranges::none_of(taken_, [&](auto& path) { return IsWithin(path, common); });
      if (!fills_folder && files.size() > kLongestList) continue;
      const Paths paths = fills_folder ? Paths{common} : files;
      std::optional<Source> group = AsGroup(paths, files, numbered);
      if (!group && NameAParticipantEach(files)) group = LikeTheirFirst(paths, files);
      if (!group) continue;
      group->may_not_be_participants = CountsFiles(*group, files) && !NameAParticipantEach(files);
      survey_.sources.push_back(*std::move(group));
      for (const std::string& path : files) waiting_.erase(path);
      taken_.push_back(files[0]);
    }
  }

  // Whether its participants are merely its files.
  static bool CountsFiles(const Source& group, const Paths& files) {
    return group.kind != Source::kList && !group.names_participants &&
           !HasWord(group.paths[0], "model models") &&
           (group.kind == Source::kRecognition || group.participants == std::ssize(files));
  }

  // One participant's faulty file is for the check to report, and leaves nobody out.
  std::optional<Source> LikeTheirFirst(const Paths& paths, const Paths& files) {
    for (const std::string& file : {files[0], files[1]}) {
      std::optional<Source> group = AsGroup({file}, {file}, true);
      if (!group || group->kind == Source::kList) continue;
      group->paths = paths;
      group->participants = std::ssize(files);
      group->summary = absl::StrCat(files.size(), " files like ", BaseName(file),
                                    ", which do not all read alike. The check tells why.");
      return group;
    }
    return std::nullopt;
  }

  // Files that hold several participants each may be of different tasks, and so stay apart.
  std::optional<Source> AsGroup(const Paths& paths, const Paths& files, bool numbered) {
    const std::string extension = Extension(files[0]);
    std::optional<Source> group;
    if (numbered || HasWord(paths[0], "people participants subjects raters model models")) {
      Source rdms{Source::kRdms, paths, v1::CONTENT_RDMS};
      if (extension != "json" && !NamesFeatures(files[0]) && prober_.Import(rdms).ok())
        group = rdms;
    }
    if (Source table{Source::kJudgements, paths, v1::CONTENT_TABLE};
        IsOneOf(extension, kTables) && prober_.ImportEach(table).ok()) {
      if (!group || !HoldsRdms(table, *group)) {
        if (const auto trials = AsTrials(table, prober_); trials.ok()) group = *trials;
      }
    } else if (!group) {
      if (const auto trials = AsArrangements(paths, prober_); trials.ok()) group = *trials;
    }
    if (group && group->kind != Source::kRecognition &&
        (group->participants > std::ssize(files) || !group->other_dimensions.empty())) {
      return std::nullopt;
    }
    if (group && group->kind == Source::kRecognition && !numbered) return std::nullopt;
    Source texts{Source::kList, paths, v1::CONTENT_STIMULI};
    if (group || extension != "txt" || paths.size() > 1 || !prober_.Import(texts).ok())
      return group;
    return texts;
  }

  // A table of trials may also read as RDMs, which is right only if it says that they are.
  static bool HoldsRdms(const Source& table, const Source& rdms) {
    return rdms.import.empty() &&
           std::ranges::any_of(ColumnNames(table.data.table().columns()), NamesDissimilarities);
  }

  absl::Status TryFile(const std::string& path) {
    const std::string extension = Extension(path);
    if (IsOneOf(extension, kTables)) return TryTable(path);
    const absl::Status as_array =
        extension == "json" ? BadInput("It holds no arrangements.") : TryArray(path, "");
    if (as_array.ok() || (extension != "json" && extension != "mat")) return as_array;
    absl::StatusOr<Source> arranged = AsArrangements({path}, prober_);
    return arranged.ok() ? Keep(*std::move(arranged)) : as_array;
  }

  absl::Status TryTable(const std::string& path) {
    Source rdms{Source::kRdms, {path}, v1::CONTENT_RDMS};
    Source table{Source::kJudgements, {path}, v1::CONTENT_TABLE};
    const bool reads_as_rdms = !NamesFeatures(path) && prober_.Import(rdms).ok();
    const absl::Status as_table = prober_.ImportEach(table);
    absl::Status as_trials = absl::NotFoundError("");
    if (as_table.ok() && !(reads_as_rdms && HoldsRdms(table, rdms))) {
      absl::StatusOr<Source> trials = AsTrials(table, prober_);
      if (trials.ok()) return Keep(*std::move(trials));
      as_trials = trials.status();
    }
    Source features{Source::kFeatures, {path}, v1::CONTENT_FEATURES};
    const bool reads_as_features = prober_.Import(features).ok();
    if (reads_as_rdms && !(reads_as_features && FitsImages(features))) return Keep(std::move(rdms));
    if (reads_as_features && (NamesFeatures(path) || features.units >= kManyUnits ||
                              (features.stimuli().ids().empty() && FitsImages(features)))) {
      return Keep(std::move(features));
    }
    Source list{Source::kList, {path}, v1::CONTENT_STIMULI};
    if (prober_.Import(list).ok()) return Keep(std::move(list));
    RETURN_IF_ERROR(as_table);
    if (!absl::IsNotFound(as_trials)) return as_trials;
    return BadInput(
        "It is a table, but not of trials, RDMs, features or stimuli with the usual names. Its "
        "columns are ",
        QuotedList(ColumnNames(table.data.table().columns())), ".");
  }

  // 30 rows of 300 numbers could also be 30 RDMs of 25 stimuli.
  bool FitsImages(const Source& features) const {
    return features.participants == 1 && features.units != features.stimulus_count &&
           features.other_dimensions.empty() &&
           std::ranges::any_of(survey_.sources, [&](const Source& each) {
             return each.kind == Source::kImages &&
                    each.stimulus_count == features.stimulus_count &&
                    features.units != each.stimulus_count * (each.stimulus_count - 1) / 2;
           });
  }

  absl::Status TryArray(const std::string& path, const std::string& variable) {
    Source rdms{Source::kRdms, {path}, v1::CONTENT_RDMS};
    if (!variable.empty()) rdms.import = {{"variable", variable}};
    Source features{Source::kFeatures, {path}, v1::CONTENT_FEATURES, rdms.import};
    const absl::Status as_rdms = prober_.Import(rdms);
    if (variable.empty() && absl::StrContains(as_rdms.message(), "several variables: ")) {
      return TryVariables(path, as_rdms);
    }
    // A square matrix, or a stack of them, is no set of features.
    const bool is_named = NamesFeatures(absl::StrCat(path, " ", variable));
    if (!variable.ends_with('*') && prober_.Import(features).ok() &&
        (!as_rdms.ok() ||
         (features.units != features.stimulus_count && (is_named || FitsImages(features))))) {
      if (!as_rdms.ok()) features.doubt = "As RDMs: " + Reason(path, as_rdms);
      return Keep(std::move(features));
    }
    return as_rdms.ok() ? Keep(std::move(rdms)) : as_rdms;
  }

  absl::Status TryVariables(const std::string& path, const absl::Status& refusal) {
    const std::string_view message = refusal.message();
    Paths names = QuotedIn(message.substr(message.find("several variables: ")));
    names.resize(std::min(names.size(), kMostVariables));
    std::map<std::string, Paths> alike;
    for (const std::string& name : names) {
      alike[name.substr(0, name.find_first_of("0123456789"))].push_back(name);
    }
    bool any = false;
    for (const auto& [start, variables] : alike) {
      if (variables.size() > 1 && TryArray(path, start + "*").ok()) {
        any = true;
        continue;
      }
      for (const std::string& variable : variables) {
        const absl::Status status = TryArray(path, variable);
        any |= status.ok();
        if (!status.ok()) survey_.unused[absl::StrCat(path, ":", variable)] = Reason(path, status);
      }
    }
    return any ? absl::OkStatus() : refusal;
  }

  const Folder& folder_;
  Prober& prober_;
  Survey& survey_;
  std::set<std::string> waiting_;
  Paths taken_;  // A file of each group.
  int tries_ = 0;
};

}  // namespace

int Nearness(const Source& a, const Source& b) {
  const std::string shared = CommonFolder({a.paths[0], b.paths[0]});
  return shared == "." ? 0 : 1 + static_cast<int>(std::ranges::count(shared, '/'));
}

absl::Status MakeSurvey(const Folder& folder, Connection& connection, Survey& survey) {
  survey.unused = folder.skipped;
  Prober prober(folder, connection);
  FindImages(folder, survey);
  Paths of_eeg = FindEeg(folder, prober, survey), files;
  std::ranges::sort(of_eeg);
  for (const auto& [path, size] : folder.sizes) {
    const bool is_sidecar = path.ends_with(".npy.json");
    if (IsImageName(path) || is_sidecar || std::ranges::binary_search(of_eeg, path)) continue;
    const std::string extension = Extension(path);
    if (HasWord(BaseName(path), "readme license licence") ||
        !(IsOneOf(extension, kTables) || IsOneOf(extension, kArrays) || extension == "json")) {
      survey.unused[path] = "It is not of a type that holds data for Likeness.";
    } else {
      files.push_back(path);
    }
  }
  Surveyor(folder, prober, survey).Run(files);
  for (size_t i = 0; i < survey.sources.size(); ++i) {
    Source& source = survey.sources[i];
    if (source.kind == Source::kJudgements || source.kind == Source::kRecognition) {
      JoinTrials(source, survey, prober);
    }
  }
  return prober.status();
}

}  // namespace likeness::cli
