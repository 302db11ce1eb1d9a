#include "clients/cli/init/folder.h"

#include <algorithm>
#include <deque>
#include <set>

#include "clients/cli/files/data_argument.h"
#include "clients/cli/terminal/interrupt.h"
#include "common/data/names.h"
#include "common/eeg/file_names.h"
#include "common/errors/wording.h"

namespace likeness::cli {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostEntries = 200'000;
constexpr int kMostDepth = 12;

// Why a subfolder is not looked into. Empty if it is.
std::string_view ReasonToSkip(const fs::path& folder) {
  if (PathExists(folder / "report.html") && PathExists(folder / "provenance.json")) {
    return "It is a report.";
  }
  if (PathExists(folder / "store.sqlite")) return "It is a store of Likeness.";
  if (PathExists(folder / "config.json") || PathExists(folder / "open_clip_config.json")) {
    return "If it is a network, give its path as a model.";
  }
  if (PathExists(folder / "pyvenv.cfg") || PathExists(folder / "conda-meta") ||
      IsOneOf(folder.filename().native(), "node_modules __pycache__ renv")) {
    return "It holds programs.";
  }
  if (IsOneOf(folder.filename().native(), eeg::kBidsSideFolders) &&
      PathExists(folder.parent_path() / "dataset_description.json")) {
    return "It is beside the raw data of a BIDS data set.";
  }
  return "";
}

class Walk {
 public:
  explicit Walk(Folder& folder) : folder_(folder) {}

  // Level by level, so that a huge subfolder does not hide the files at the top.
  absl::Status Run() {
    for (waiting_.emplace_back(); !waiting_.empty(); waiting_.pop_front()) {
      RETURN_IF_ERROR(KeepGoing());
      const fs::path path = waiting_.front();
      const std::string reason = List(path);
      if (reason.empty()) continue;
      if (path.empty()) return BadInput(Quoted(folder_.root.native()), ": ", reason);
      folder_.skipped[path] = reason;
    }
    return absl::OkStatus();
  }

 private:
  std::string List(const fs::path& path) {
    std::error_code error;
    if (!seen_.insert(fs::canonical(folder_.root / path, error)).second && !error) {
      return "It is a link to a folder that was read already.";
    }
    if (std::distance(path.begin(), path.end()) > kMostDepth) return "It lies too deep.";
    std::vector<fs::directory_entry> entries;
    for (const auto& entry : fs::directory_iterator(folder_.root / path, error)) {
      if (++entries_ > kMostEntries) return "There are too many files. Name a smaller folder.";
      entries.push_back(entry);
    }
    if (error) return absl::StrCat("It cannot be read: ", error.message(), ".");
    std::ranges::sort(entries);
    std::ranges::stable_partition(entries, [&](auto& entry) { return !entry.is_symlink(error); });
    for (const fs::directory_entry& entry : entries) Add(entry, path / entry.path().filename());
    return "";
  }

  void Add(const fs::directory_entry& entry, const fs::path& path) {
    const std::string name = path.filename();
    if (name.starts_with('.') || name.starts_with("~$") || name == "__MACOSX" ||
        IsOneOf(name, "thumbs.db desktop.ini")) {
      return;
    }
    std::error_code error;
    if (!CheckUtf8("", name).ok()) {
      folder_.skipped[path] = "Its name is not UTF-8. Rename it.";
    } else if (entry.is_regular_file(error)) {
      folder_.sizes[path] = static_cast<int64_t>(entry.file_size(error));
    } else if (!entry.is_directory(error)) {
      folder_.skipped[path] = "It is neither a plain file nor a folder, or is a link to nothing.";
    } else if (const std::string_view reason = ReasonToSkip(entry); !reason.empty()) {
      folder_.skipped[path] = reason;
    } else {
      waiting_.push_back(path);
    }
  }

  Folder& folder_;
  std::deque<fs::path> waiting_;
  std::set<fs::path> seen_;
  int64_t entries_ = 0;
};

}  // namespace

std::vector<std::string> Folder::FilesIn(const std::string& path) const {
  if (sizes.contains(path)) return {path};
  std::vector<std::string> files;
  for (auto file = sizes.lower_bound(path == "." ? "" : path + "/");
       file != sizes.end() && IsWithin(file->first, path); ++file) {
    files.push_back(file->first);
  }
  return files;
}

int64_t Folder::BytesIn(const std::string& path) const {
  int64_t bytes = 0;
  for (const std::string& file : FilesIn(path)) bytes += sizes.at(file);
  return bytes;
}

absl::StatusOr<Folder> ReadFolder(const fs::path& root) {
  Folder folder{root};
  RETURN_IF_ERROR(Walk(folder).Run());
  return folder;
}

std::string ParentOf(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == path.npos ? "." : std::string(path.substr(0, slash));
}

bool IsWithin(std::string_view path, std::string_view folder) {
  return folder == "." ||
         (path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/'));
}

std::string CommonFolder(const std::vector<std::string>& paths) {
  std::string folder = ParentOf(paths[0]);
  for (const std::string& path : paths) {
    while (!IsWithin(path, folder)) folder = ParentOf(folder);
  }
  return folder;
}

}  // namespace likeness::cli
