#include "clients/cli/init/steps_text.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "clients/cli/files/data_argument.h"
#include "clients/cli/init/yaml_text.h"
#include "common/api/commands.h"
#include "common/api/fill_in.h"
#include "common/data/names.h"
#include "common/data/table.h"
#include "common/errors/wording.h"

namespace likeness::cli {
namespace {

std::string VariableOf(const Source& source, std::string_view joint) {
  const auto found = std::ranges::find(source.import, "variable", &Setting::key);
  return found == source.import.end() ? "" : absl::StrCat(joint, found->value);
}

}  // namespace

std::string NameOf(const Source& source) {
  return absl::StrCat(
      source.paths[0], VariableOf(source, ":"),
      source.paths.size() > 1 ? absl::StrCat(" and ", source.paths.size() - 1, " more") : "");
}

std::vector<std::string> WrittenPaths(const Folder& folder, const Source& source) {
  constexpr size_t kMostListed = 2000;
  if (source.kind != Source::kImages || source.paths[0] != ".") return source.paths;
  std::vector<std::string> images;
  for (const auto& [path, size] : folder.sizes) {
    if (!IsImageName(path)) continue;
    // A study sends each path by itself, so a subfolder would be lost from the ids.
    if (ParentOf(path) != ".") return source.paths;
    images.push_back(path);
  }
  return images.size() > kMostListed ? source.paths : images;
}

std::string StemOf(const Source& source) {
  if (source.paths[0] == ".") return "this folder";
  const std::string stem(WithoutExtension(source.paths[0]));
  return source.paths.size() > 1 ? absl::StrCat(source.paths.size(), " files like ", stem)
                                 : stem + VariableOf(source, " ");
}

StepsText::StepsText(const Folder& folder, std::filesystem::path from_study)
    : folder_(folder), from_study_(std::move(from_study)) {}

bool StepsText::IsTaken(std::string_view word) const {
  return names_.contains(std::string(word)) ||
         (from_study_ == "." && PathExists(folder_.root / word));
}

std::string StepsText::Paths(const Source& source) const {
  std::vector<std::string> words;
  for (const std::string& path : WrittenPaths(folder_, source)) {
    std::string word = from_study_ == "." ? path
                       : path == "."      ? from_study_.native()
                                          : (from_study_ / path).native();
    if (names_.contains(word) || word == kFillIn) word = "./" + word;
    words.push_back(YamlWord(word));
  }
  std::string question;
  if (source.may_not_be_participants) {
    question = absl::StrCat(
        YamlComment(8, source.kind == Source::kEeg
                           ? "Each subfolder counts as a participant. If that is right, remove the "
                             "next line. If they are tasks or groups, make a study of each."
                           : "Each file counts as a participant. If that is right, remove the next "
                             "line. If some are one person's runs, or are of other tasks, list "
                             "those that belong together, and give a table of trials a column "
                             "\"participant\"."),
        "        ", kFillIn, ",\n");
  }
  if (words.size() == 1 && question.empty()) return words[0];
  return absl::StrCat("[\n", question, "        ", absl::StrJoin(words, ",\n        "), "]");
}

std::string StepsText::Add(const std::string& name, std::string_view comment,
                           std::string_view command, std::string_view fields) {
  std::string distinct = name;
  for (int n = 2; IsTaken(distinct); ++n) distinct = absl::StrCat(name, " ", n);
  names_.insert(distinct);
  absl::StrAppend(&text_, YamlComment(2, comment), YamlLine(2, distinct), YamlLine(4, command),
                  fields);
  return YamlWord(distinct);
}

std::string StepsText::Tables(const Source& source) {
  if (std::ranges::count(used_, &source) == 0) used_.push_back(&source);
  // As an input, a word with a colon may be taken for FILE:VARIABLE.
  const bool has_colon = source.paths.size() == 1 && absl::StrContains(source.paths[0], ':');
  return has_colon ? absl::StrCat("{import: {files: ", Paths(source), "}}") : Paths(source);
}

std::string StepsText::TrialFields(const Source& trials) {
  // The path is not wrapped as a comment would be, so that removing the # is enough.
  const std::string exclusions = absl::StrCat(
      YamlComment(6, "No trial is excluded unless you ask, as with:\nmin_rt: 200ms\nmax_rt: 30s"),
      "      # familiarity: ",
      trials.familiarity ? Paths(*trials.familiarity) : "A_TABLE_OF_WHO_KNOWS_WHAT", "\n",
      YamlComment(6, "unknown_share: 0.3"));
  const std::string paths = Tables(trials);
  return absl::StrCat(YamlComment(6, trials.remarks), YamlLine(6, "trials", paths),
                      trials.named ? YamlLine(6, "stimuli", Input(*trials.named)) : "",
                      YamlSettings(6, trials.settings),
                      YamlComment(6, "To use only some trials, add where: COLUMN=VALUE."),
                      trials.command == "ratings" ? exclusions : "");
}

std::string StepsText::AddImport(const Source& source, const Source* order) {
  Settings settings = source.import;
  const bool is_matrix = source.kind == Source::kRdms || source.kind == Source::kFeatures;
  if (is_matrix && source.stimuli().ids().empty() && order != nullptr) {
    settings.push_back(
        {"stimuli", "",
         absl::StrCat("It has no ids. If its stimuli are in the order ",
                      QuotedList(ToVector(order->stimuli().ids()), 4), ", write:\n", Input(*order),
                      "\nOtherwise name a file that lists the ids in its order.")});
  }
  const std::string paths = Paths(source);
  if (settings.empty() && paths.find_first_of(":\n") == paths.npos) return paths;
  return Add("Import of " + StemOf(source), source.summary, "import",
             absl::StrCat(YamlLine(6, "content", Spelling(source.content)),
                          YamlLine(6, "files", paths), YamlSettings(6, settings)));
}

std::string StepsText::Input(const Source& source, const Source* order) {
  if (const auto found = inputs_.find(&source); found != inputs_.end()) return found->second;
  if (source.kind == Source::kCaptions) {
    used_.push_back(&source);
    const std::string fields =
        absl::StrCat(YamlLine(6, "captions", AddImport(source, nullptr)),
                     YamlSettings(6, source.settings), YamlLine(6, "model", "minilm"));
    return inputs_[&source] =
               Add("Captions in " + StemOf(source), source.summary, "captions", fields);
  }
  if (source.kind != Source::kJudgements) {
    used_.push_back(&source);
    return inputs_[&source] = AddImport(source, order);
  }
  const std::string fields = TrialFields(source);
  return inputs_[&source] =
             Add("RDMs from " + StemOf(source), source.summary, source.command, fields);
}

}  // namespace likeness::cli
