// The files that `likeness init` finds. Paths are relative to the folder, which itself is ".".
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/errors/status.h"

namespace likeness::cli {

struct Folder {
  // The paths of the files in and beneath a folder, or of the one file.
  std::vector<std::string> FilesIn(const std::string& path) const;
  int64_t BytesIn(const std::string& path) const;

  std::filesystem::path root;
  std::map<std::string, int64_t> sizes;        // Of each file.
  std::map<std::string, std::string> skipped;  // Files and folders, with the reason.
};

// Passes over hidden files in silence, and stops where a tree is too large or deep.
absl::StatusOr<Folder> ReadFolder(const std::filesystem::path& root);

// "." for a file at the top.
std::string ParentOf(std::string_view path);
bool IsWithin(std::string_view path, std::string_view folder);
// The innermost folder that holds them all.
std::string CommonFolder(const std::vector<std::string>& paths);

}  // namespace likeness::cli
