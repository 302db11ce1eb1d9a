#include "clients/cli/init/survey.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "clients/cli/terminal/progress.h"
#include "common/data/columns.h"
#include "common/data/names.h"
#include "common/data/text_columns.h"
#include "common/errors/wording.h"

namespace likeness::cli {
namespace {

using Paths = std::vector<std::string>;

constexpr std::string_view kArrays = "npy npz mat h5 hdf5";
constexpr int kMostTries = 200;
constexpr size_t kMostVariables = 30;
constexpr int kManyUnits = 20;

class Surveyor {
 public:
  Surveyor(Prober& prober, Survey& survey) : prober_(prober), survey_(survey) {}

  void Run(Paths singles) {
    std::ranges::stable_sort(singles, {}, [](auto& path) { return std::ranges::count(path, '/'); });
    ProgressBar bar(ProgressBar::Unit::kCount);
    int64_t done = 0;
    for (const std::string& path : singles) {
      bar.Show("Reading files", done++, std::ssize(singles));
      const absl::Status status =
          done > kMostTries ? BadInput("There are too many files to read each.") : TryFile(path);
      if (!status.ok()) survey_.unused[path] = Reason(path, status);
    }
  }

 private:
  // Without the file's name, so that files with the same fault are listed together.
  static std::string Reason(const std::string& path, const absl::Status& status) {
    std::string_view message = status.message();
    if (absl::ConsumePrefix(&message, BaseName(path)) && !absl::ConsumePrefix(&message, ": ") &&
        !absl::ConsumePrefix(&message, ", ")) {
      message = status.message();
    }
    return absl::StrReplaceAll(message, {{" of " + Quoted(path), ""}});
  }

  absl::Status Keep(Source source) {
    survey_.sources.push_back(std::move(source));
    return absl::OkStatus();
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
    if (std::optional<Source> captions = AsCaptions(table)) return Keep(*std::move(captions));
    const std::vector<std::string> columns = ColumnNames(table.data.table().columns());
    return BadInput(
        "It is a table, but not of trials, RDMs, features or stimuli with the usual names. Its "
        "columns are ",
        QuotedList(columns),
        std::ranges::any_of(columns, [](auto& name) { return NamesTexts(name); })
            ? ". If it has several captions for each image, see `likeness captions --help`."
            : ". A step can name its columns: see `likeness ratings --help`, for one.");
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

  Prober& prober_;
  Survey& survey_;
};

}  // namespace

bool NamesFeatures(std::string_view path) {
  return HasWord(path, "feature features feats embedding embeddings vectors activations");
}

bool HoldsRdms(const Source& table, const Source& rdms) {
  return rdms.import.empty() &&
         std::ranges::any_of(ColumnNames(table.data.table().columns()), NamesDissimilarities);
}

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
  Surveyor(prober, survey).Run(FindGroups(folder, files, prober, survey));
  GroupLoners(prober, survey);
  for (size_t i = 0; i < survey.sources.size(); ++i) {
    Source& source = survey.sources[i];
    if (source.kind == Source::kJudgements || source.kind == Source::kRecognition) {
      JoinTrials(source, folder, survey, prober);
    }
  }
  FindFamiliarity(survey, prober);
  DropImageFolders(survey);
  return prober.status();
}

}  // namespace likeness::cli
