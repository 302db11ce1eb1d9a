#include "clients/cli/files/data_argument.h"

#include <utf8_validity.h>

#include <algorithm>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/errors/wording.h"

namespace likeness::cli {
namespace {

namespace fs = std::filesystem;

// A stored name may have dots too ("fit.participants"), so not every ending marks a file.
constexpr std::string_view kFileEndings[] = {
    ".csv",  ".gz",   ".h5",  ".hdf5", ".jpg", ".json",        ".mat", ".npy",
    ".npz",  ".onnx", ".png", ".pt",   ".pth", ".safetensors", ".tsv", ".txt",
    ".xlsx", ".bdf",  ".edf", ".fdt",  ".fif", ".vhdr",        ".vmrk"};

constexpr std::string_view kKinds[] = {"arrays", "files", "models", "stimulusSets", "tables"};

// projects/PROJECT/KIND/NAME, where the name may have slashes and any ending.
bool IsFullName(std::string_view word) {
  const std::vector<std::string_view> parts = absl::StrSplit(word, absl::MaxSplits('/', 3));
  return parts.size() == 4 && parts[0] == "projects" && std::ranges::count(kKinds, parts[2]) > 0;
}

std::optional<DataArgument> FindPath(std::string_view word) {
  if (PathExists(word)) return DataArgument{.path = word};
  const size_t colon = word.rfind(':');
  std::error_code ignored;
  if (colon == word.npos || !fs::is_regular_file(word.substr(0, colon), ignored)) return {};
  return DataArgument{.path = word.substr(0, colon),
                      .variable = std::string(word.substr(colon + 1))};
}

// Each ending behind none, one, two and more of the path's folders.
std::vector<std::string> BehindFolders(const fs::path& full_path,
                                       const std::vector<std::string>& endings) {
  std::vector<std::string> names = endings;
  std::string folders;
  for (fs::path up = full_path.parent_path(); up.has_filename(); up = up.parent_path()) {
    folders = absl::StrCat(up.filename().native(), "/", folders);
    for (const std::string& ending : endings) names.push_back(folders + ending);
  }
  return names;
}

// Takes each thing's first choice, moving on to the next for as long as it is another's too.
// Things whose choices never part are numbered.
std::vector<std::string> ChooseDistinct(const std::vector<std::vector<std::string>>& choices) {
  std::vector<size_t> chosen(choices.size());
  for (bool moved = true; moved;) {
    std::map<std::string_view, std::vector<size_t>> takers;
    for (size_t i = 0; i < choices.size(); ++i) takers[choices[i][chosen[i]]].push_back(i);
    moved = false;
    for (const auto& [name, clash] : takers) {
      const auto like_first = [&](size_t i) { return choices[i] == choices[clash.front()]; };
      if (std::ranges::all_of(clash, like_first)) continue;
      for (const size_t i : clash) {
        if (chosen[i] + 1 == choices[i].size()) continue;
        ++chosen[i];
        moved = true;
      }
    }
  }
  std::vector<std::string> names;
  std::map<std::string_view, int> uses;
  for (size_t i = 0; i < choices.size(); ++i) {
    const std::string& name = choices[i][chosen[i]];
    const int use = ++uses[name];
    names.push_back(use == 1 ? name : absl::StrCat(name, " (", use, ")"));
  }
  return names;
}

std::vector<std::string> LabelChoices(const DataArgument& argument) {
  if (!argument.label.empty()) return {argument.label};
  if (argument.path.empty()) return {argument.name};
  const fs::path full = FullPath(argument.path);
  std::error_code ignored;
  const std::string stem = fs::is_regular_file(full, ignored) ? full.stem() : full.filename();
  const std::string variable = argument.variable.empty() ? "" : ":" + argument.variable;
  std::vector<std::string> choices =
      BehindFolders(full, {stem + variable, full.filename().native() + variable});
  choices.insert(choices.begin(), stem);
  return choices;
}

}  // namespace

bool PathExists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

absl::Status NoSuchFile(std::string_view word) {
  const fs::path path = word;
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  if (status.type() != fs::file_type::not_found && error) {
    return BadInput("Cannot read ", Quoted(word), ": ", error.message(), ".");
  }
  return absl::NotFoundError(
      absl::StrCat(Quoted(word), ": no such file or folder.", NearestFile(path)));
}

std::string NearestFile(const fs::path& path) {
  std::error_code ignored;
  std::vector<std::string> neighbours;
  for (const auto& entry :
       fs::directory_iterator(path.has_parent_path() ? path.parent_path() : ".", ignored)) {
    neighbours.push_back(entry.path().filename());
  }
  std::ranges::sort(neighbours);
  return DidYouMean(path.filename().native(), neighbours);
}

bool LooksLikePath(std::string_view word) {
  if (IsFullName(word)) return false;
  if (word.find_first_of("./~") == 0 || word.ends_with('/')) return true;
  const std::string file = absl::AsciiStrToLower(word.substr(0, word.rfind(':')));
  return std::ranges::any_of(kFileEndings, [&](auto ending) { return file.ends_with(ending); });
}

absl::StatusOr<DataArgument> ParsePathArgument(std::string_view word) {
  std::optional<DataArgument> found = FindPath(word);
  if (!found) return NoSuchFile(word);
  RETURN_IF_ERROR(CheckUtf8("The variable", found->variable));
  return *std::move(found);
}

absl::StatusOr<DataArgument> ParseDataArgument(std::string_view word) {
  std::string_view label;
  if (const size_t equals = word.find('='); equals != word.npos && !FindPath(word)) {
    label = word.substr(0, equals);
    word.remove_prefix(equals + 1);
  }
  if (word.empty()) return BadInput("Give a file, a folder or a stored name.");
  DataArgument argument;
  if (FindPath(word) || LooksLikePath(word)) {
    ASSIGN_OR_RETURN(argument, ParsePathArgument(word));
  } else {
    RETURN_IF_ERROR(CheckUtf8("The name", word));
    argument.name = word;
  }
  argument.label = label;
  return argument;
}

std::vector<std::string> DistinctLabels(std::span<const DataArgument> arguments) {
  std::vector<std::vector<std::string>> choices;
  for (const DataArgument& argument : arguments) choices.push_back(LabelChoices(argument));
  return ChooseDistinct(choices);
}

std::vector<std::string> DistinctNames(std::span<const fs::path> paths) {
  std::vector<std::vector<std::string>> choices;
  for (const fs::path& path : paths) {
    const fs::path full = FullPath(path);
    choices.push_back(BehindFolders(full, {full.filename()}));
  }
  return ChooseDistinct(choices);
}

fs::path FullPath(const fs::path& path) {
  const fs::path full = fs::absolute(path).lexically_normal();
  return full.has_filename() ? full : full.parent_path();
}

absl::Status CheckUtf8(std::string_view what, std::string_view text) {
  if (utf8_range::IsStructurallyValid(text)) return absl::OkStatus();
  return BadInput(what, " ", Quoted(text), " is not valid UTF-8. Change it so that it is.");
}

}  // namespace likeness::cli
