#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/data.pb.h"

namespace likeness {

// A file's size, and a thread-safe way to read any part of it.
struct ByteSource {
  int64_t size;
  std::function<absl::Status(int64_t offset, std::span<char> out)> read;
};

// A model's files, by their paths in its folder.
using ModelFiles = std::map<std::string, ByteSource>;

// They can be read while the context lives.
ModelFiles FilesOf(const v1::Model& model, Context& context);

absl::Status RequireFile(const ModelFiles& files, const std::string& name);

// Fails if the file is missing, or has over `most_bytes`.
absl::StatusOr<std::string> ReadWhole(const ModelFiles& files, const std::string& name,
                                      int64_t most_bytes);

}  // namespace likeness
