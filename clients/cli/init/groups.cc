#include <algorithm>
#include <optional>
#include <set>

#include "absl/strings/str_join.h"
#include "clients/cli/init/participant_files.h"
#include "clients/cli/init/survey.h"
#include "common/data/names.h"
#include "common/data/text_columns.h"

namespace likeness::cli {
namespace {

using Paths = std::vector<std::string>;

constexpr int kMostTries = 100;
constexpr size_t kLongestList = 1000;

// Files that hold several participants each may be of different tasks, and so stay apart.
std::optional<Source> AsGroup(const Paths& paths, const Paths& files, bool numbered,
                              Prober& prober) {
  const std::string extension = Extension(files[0]);
  std::optional<Source> group;
  if (numbered || HasWord(paths[0], "people participants subjects raters") ||
      HasWord(paths[0], kModelWords)) {
    Source rdms{Source::kRdms, paths, v1::CONTENT_RDMS};
    if (extension != "json" && !NamesFeatures(files[0]) && prober.Import(rdms).ok()) group = rdms;
  }
  if (Source table{Source::kJudgements, paths, v1::CONTENT_TABLE};
      IsOneOf(extension, kTables) && prober.ImportEach(table).ok()) {
    if (!group || !HoldsRdms(table, *group)) {
      if (const auto trials = AsTrials(table, prober); trials.ok()) group = *trials;
    }
  } else if (!group) {
    if (const auto trials = AsArrangements(paths, prober); trials.ok()) group = *trials;
  }
  if (group && group->kind != Source::kRecognition &&
      (group->participants > std::ssize(files) || !group->other_dimensions.empty())) {
    return std::nullopt;
  }
  if (group && group->kind == Source::kRecognition && !numbered) return std::nullopt;
  Source texts{Source::kList, paths, v1::CONTENT_STIMULI};
  if (group || extension != "txt" || paths.size() > 1 || !prober.Import(texts).ok()) return group;
  return texts;
}

// One participant's faulty file is for the check to report, and leaves nobody out.
std::optional<Source> LikeTheirFirst(const Paths& paths, const Paths& files, Prober& prober) {
  for (const std::string& file : {files[0], files[1]}) {
    std::optional<Source> group = AsGroup({file}, {file}, true, prober);
    if (!group || group->kind == Source::kList) continue;
    group->paths = paths;
    group->participants = std::ssize(files);
    group->summary = absl::StrCat(files.size(), " files like ", BaseName(file),
                                  ", which do not all read alike. The check tells why.");
    return group;
  }
  return std::nullopt;
}

void Keep(Source group, const Paths& files, Survey& survey) {
  group.named_as_models = group.kind == Source::kRdms && HasWord(files[0], kModelWords);
  const bool counts_files =
      group.kind != Source::kList && !group.names_participants && !group.named_as_models &&
      (group.kind == Source::kRecognition || group.participants == std::ssize(files));
  group.may_not_be_participants = counts_files && !NameAParticipantEach(files);
  survey.sources.push_back(std::move(group));
}

}  // namespace

Paths FindGroups(const Folder& folder, const Paths& all_files, Prober& prober, Survey& survey) {
  std::set<std::string> waiting(all_files.begin(), all_files.end());
  Paths taken;  // A file of each group.
  int tries = 0;
  // Alike but for their numbers, or all that a subfolder has.
  for (const bool numbered : {true, false}) {
    std::map<std::string, Paths> groups;
    for (const std::string& path : waiting) {
      groups[numbered ? WithoutDigits(path) : ParentOf(path) + "/" + Extension(path)].push_back(
          path);
    }
    for (const auto& [key, files] : groups) {
      if (files.size() < 2 || (!numbered && ParentOf(files[0]) == ".") || ++tries > kMostTries)
        continue;
      const std::string common = CommonFolder(files);
      const auto is_stranger = [&](const std::string& path) {
        return waiting.contains(path) ? !std::ranges::binary_search(files, path)
                                      : IsImageName(path);
      };
      const bool fills_folder =
          common != "." && std::ranges::none_of(folder.FilesIn(common), is_stranger) &&
          std::ranges::none_of(taken, [&](auto& path) { return IsWithin(path, common); });
      if (!fills_folder && files.size() > kLongestList) continue;
      const Paths paths = fills_folder ? Paths{common} : files;
      std::optional<Source> group = AsGroup(paths, files, numbered, prober);
      if (!group && NameAParticipantEach(files)) group = LikeTheirFirst(paths, files, prober);
      if (!group) continue;
      Keep(*std::move(group), files, survey);
      for (const std::string& path : files) waiting.erase(path);
      taken.push_back(files[0]);
    }
  }
  return {waiting.begin(), waiting.end()};
}

void GroupLoners(Prober& prober, Survey& survey) {
  std::map<std::string, Paths> groups;
  for (const Source& each : survey.sources) {
    if (each.kind != Source::kJudgements || each.participants > 1 || each.paths.size() > 1)
      continue;
    const std::string ids = absl::StrJoin(each.stimuli().ids(), "/");
    std::string place = ParentOf(each.paths[0]);
    if (AreInitials(BaseName(place)) && IsOneOf(Extension(each.paths[0]), kTables) &&
        std::ranges::count(survey.sources, place,
                           [](auto& other) { return ParentOf(other.paths[0]); }) == 1) {
      place = ParentOf(place) + "/*";
    }
    groups[absl::StrCat(place, "/", each.command, ids)].push_back(each.paths[0]);
  }
  for (const auto& [key, files] : groups) {
    if (files.size() < 2) continue;
    std::optional<Source> group = AsGroup(files, files, false, prober);
    if (!group || group->participants < std::ssize(files)) continue;
    std::erase_if(survey.sources,
                  [&](const Source& each) { return std::ranges::count(files, each.paths[0]) > 0; });
    Keep(*std::move(group), files, survey);
  }
}

}  // namespace likeness::cli
