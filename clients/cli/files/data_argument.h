// What a word on the command line stands for: [LABEL=]PATH[:VARIABLE] or [LABEL=]NAME.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/errors/status.h"

namespace likeness::cli {

struct DataArgument {
  std::string label;           // Empty unless the user gave one.
  std::filesystem::path path;  // Exists. Empty if `name` is set.
  std::string variable;
  std::string name;
};

// Fails for a missing thing that looks like a path.
absl::StatusOr<DataArgument> ParseDataArgument(std::string_view word);
// For a word that has to be PATH[:VARIABLE].
absl::StatusOr<DataArgument> ParsePathArgument(std::string_view word);

// True of a broken link too, so that it is reported as one.
bool PathExists(const std::filesystem::path& path);
// A slash is not enough, since stored names and models' ids may have one.
bool LooksLikePath(std::string_view word);
// The error for a path that is not there, with the nearest name that is.
absl::Status NoSuchFile(std::string_view word);
// That name as DidYouMean gives it.
std::string NearestFile(const std::filesystem::path& path);

// A label for each argument: the one given, the stored name, or the file's stem with as much more
// of its path as tells it from the others.
std::vector<std::string> DistinctLabels(std::span<const DataArgument> arguments);

// The base name of each path, with as many of its folders as tell it from the others.
std::vector<std::string> DistinctNames(std::span<const std::filesystem::path> paths);

// Absolute, and without "..", "." or a final slash.
std::filesystem::path FullPath(const std::filesystem::path& path);

// Protobuf strings hold nothing else. `what` starts the message.
absl::Status CheckUtf8(std::string_view what, std::string_view text);

}  // namespace likeness::cli
