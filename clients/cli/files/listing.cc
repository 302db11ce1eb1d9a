#include "clients/cli/files/listing.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "clients/cli/files/data_argument.h"
#include "clients/cli/files/eeg_companions.h"
#include "clients/cli/terminal/interrupt.h"
#include "clients/cli/terminal/text.h"
#include "common/data/names.h"
#include "common/eeg/file_names.h"
#include "common/errors/wording.h"
#include "common/models/file_choice.h"
#include "common/models/records.h"
#include "common/system/small_file.h"

namespace likeness::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kMostEntries = 1'000'000;

// What BIDS keeps beside a participant's EEG, and is often large or not downloaded.
constexpr std::string_view kBidsImageFolders = "anat dwi fmap func perf pet";

class Walk {
 public:
  explicit Walk(bool may_be_eeg) : may_be_eeg_(may_be_eeg) {}

  // Adds a file as `path`, or a folder's files beneath it.
  absl::Status Add(const fs::path& source, const fs::path& path) {
    RETURN_IF_ERROR(KeepGoing());
    if (++entries_ > kMostEntries) {
      return BadInput("There are more than a million files. Name a smaller folder.");
    }
    struct stat found;
    if (stat(source.c_str(), &found) != 0) {
      if (errno != ENOENT) return Unreadable(source, errno);
      return BadInput(Quoted(source.native()), " is a link to nothing. Mend or remove it.");
    }
    if (S_ISDIR(found.st_mode)) return AddFolder(source, path, {found.st_dev, found.st_ino});
    if (!S_ISREG(found.st_mode)) {
      return BadInput(Quoted(source.native()), " is neither a plain file nor a folder.");
    }
    RETURN_IF_ERROR(CheckUtf8("The file name", path.native()));
    files.push_back({source, path, found.st_size});
    return absl::OkStatus();
  }

  std::vector<LocalFile> files;
  std::vector<std::string> left_behind;

 private:
  using FolderId = std::pair<dev_t, ino_t>;

  absl::Status AddFolder(const fs::path& source, const fs::path& path, FolderId id) {
    if (!open_folders_.insert(id).second) {
      return BadInput(Quoted(source.native()),
                      " is a link to a folder that holds it. Remove the loop.");
    }
    std::error_code error;
    std::vector<fs::path> names;
    for (const auto& entry : fs::directory_iterator(source, error)) {
      names.push_back(entry.path().filename());
    }
    if (error) return Unreadable(source, error.value());
    std::ranges::sort(names);
    const bool is_bids = may_be_eeg_ && std::ranges::count(names, "dataset_description.json") > 0;
    const bool holds_eeg = may_be_eeg_ && (std::ranges::count(names, "eeg") > 0 ||
                                           std::ranges::count(names, "meg") > 0);
    for (const fs::path& name : names) {
      if (name == ".git") continue;
      if ((is_bids && IsOneOf(name.native(), eeg::kBidsSideFolders)) ||
          (holds_eeg && IsOneOf(name.native(), kBidsImageFolders))) {
        left_behind.push_back(path / name);
        continue;
      }
      RETURN_IF_ERROR(Add(source / name, path / name));
    }
    open_folders_.erase(id);
    return absl::OkStatus();
  }

  const bool may_be_eeg_;
  std::set<FolderId> open_folders_;
  int entries_ = 0;
};

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

fs::path LabelsOf(const fs::path& npy) { return npy.native() + ".json"; }

// A pattern such as "rdms/*" names label files too, which must keep to their npy's name.
absl::StatusOr<std::vector<fs::path>> WithoutLabelFiles(std::span<const fs::path> paths) {
  std::set<fs::path> given;
  for (const fs::path& path : paths) {
    if (!given.insert(FullPath(path)).second) {
      return BadInput(Quoted(path.native()), " is given twice.");
    }
  }
  std::vector<fs::path> kept(paths.begin(), paths.end());
  std::erase_if(kept, [&](const fs::path& path) {
    return path.native().ends_with(".npy.json") &&
           given.contains(FullPath(path).replace_extension());
  });
  return kept;
}

absl::Status KeepModelFiles(const fs::path& given, std::vector<LocalFile>& files) {
  std::vector<std::string> paths;
  for (const LocalFile& file : files) paths.push_back(file.path);
  ListedFolder folder(std::move(paths), [&](const std::string& path) {
    return ReadSmallFile(std::ranges::find(files, path, &LocalFile::path)->source);
  });
  const absl::StatusOr<ChosenFiles> chosen = ChooseModelFiles(folder);
  RETURN_IF_ERROR(Within(given.native(), chosen.status()));
  if (chosen->weights.empty() && chosen->descriptions.empty()) {
    return BadInput(Quoted(given.native()),
                    " holds neither a model's weights nor its configuration.");
  }
  std::vector<std::string> unused;
  std::erase_if(files, [&](const LocalFile& file) {
    if (chosen->Contains(file.path) || file.path == kModelCard || file.path == kModelRecord) {
      return false;
    }
    if (LooksLikeWeights(file.path)) unused.push_back(file.path);
    return true;
  });
  if (!unused.empty() && !chosen->weights.empty()) {
    Tell(absl::StrCat("Note: The weights are read from ", Quoted(chosen->weights[0]), ", so ",
                      QuotedList(unused), " stayed behind."));
  }
  return absl::OkStatus();
}

absl::Status AddEegCompanions(std::span<const fs::path> given, Walk& walk) {
  std::vector<fs::path> listed;
  for (const LocalFile& file : walk.files) listed.push_back(FullPath(file.source));
  if (std::ranges::none_of(listed, IsEegFile)) return absl::OkStatus();
  const std::set<fs::path> known(listed.begin(), listed.end());
  for (const fs::path& companion : EegCompanions(listed)) {
    if (!known.contains(companion)) RETURN_IF_ERROR(walk.Add(companion, companion.filename()));
  }
  if (given.size() == 1 && walk.files.size() == listed.size()) return absl::OkStatus();
  fs::path root = listed[0].parent_path();
  for (const LocalFile& file : walk.files) {
    while (!FullPath(file.source).native().starts_with((root / "").native()))
      root = root.parent_path();
  }
  for (LocalFile& file : walk.files) {
    file.path = FullPath(file.source).lexically_relative(root);
    RETURN_IF_ERROR(CheckUtf8("The file name", file.path));
  }
  return absl::OkStatus();
}

// Images' names become ids. If some need their folders to differ, all keep theirs, as they would
// in the folder that holds them all.
std::vector<std::string> NamesToSend(std::span<const fs::path> paths) {
  std::vector<std::string> names = DistinctNames(paths);
  if (!std::ranges::all_of(names, IsImageName) ||
      std::ranges::all_of(names, [](auto& name) { return BaseName(name) == name; })) {
    return names;
  }
  fs::path root = FullPath(paths[0]).parent_path();
  for (const fs::path& path : paths) {
    while (*FullPath(path).lexically_relative(root).begin() == "..") root = root.parent_path();
  }
  for (size_t i = 0; i < paths.size(); ++i) names[i] = FullPath(paths[i]).lexically_relative(root);
  return names;
}

}  // namespace

absl::StatusOr<std::vector<LocalFile>> ListFiles(std::span<const fs::path> paths,
                                                 v1::Content content) {
  ASSIGN_OR_RETURN(const std::vector<fs::path> sources, WithoutLabelFiles(paths));
  const std::vector<std::string> names = NamesToSend(sources);
  const auto is_the_only_folder = [&](const fs::path& folder) {
    if (!IsFolder(folder)) return false;
    for (size_t i = 0; i < sources.size(); ++i) {
      if (sources[i] == folder) continue;
      if (IsFolder(sources[i]) || PathExists(folder / names[i])) return false;
    }
    return true;
  };
  const bool may_be_eeg = content == v1::CONTENT_RECORDING || content == v1::CONTENT_EPOCHS ||
                          content == v1::CONTENT_UNSPECIFIED;
  Walk walk(may_be_eeg);
  for (size_t i = 0; i < sources.size(); ++i) {
    const size_t before = walk.files.size();
    RETURN_IF_ERROR(walk.Add(sources[i], is_the_only_folder(sources[i]) ? "" : names[i]));
    if (walk.files.size() == before) {
      return BadInput("The folder ", Quoted(sources[i].native()), " has no files.");
    }
    if (sources[i].extension() == ".npy" && PathExists(LabelsOf(sources[i]))) {
      RETURN_IF_ERROR(walk.Add(LabelsOf(sources[i]), LabelsOf(names[i])));
    }
  }
  if (may_be_eeg) RETURN_IF_ERROR(AddEegCompanions(sources, walk));
  if (!walk.left_behind.empty()) {
    Tell(absl::StrCat("Note: Left out, as derivatives, source data or scans: ",
                      QuotedList(walk.left_behind, 4), "."));
  }
  if (content == v1::CONTENT_MODEL) RETURN_IF_ERROR(KeepModelFiles(paths.front(), walk.files));
  return std::move(walk.files);
}

}  // namespace likeness::cli
