// Requests to the Hugging Face hub, or to the mirror that HF_ENDPOINT names. Thread-safe.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "common/compute/context.h"
#include "common/errors/status.h"

namespace likeness::store {

// One file of a model's repository.
struct HubFile {
  std::string model_id;
  std::string name;
  std::string commit;
  // The SHA-256 of a large file, or Git's hash of a small one, in hexadecimal.
  std::string etag;
  int64_t size = 0;
};

// The answer for a file that a commit lacks.
struct NoHubFile {
  bool certain;  // False for a bare 404, which a mirror also gives for a file that it has not got.
};

using ByteSink = absl::FunctionRef<absl::Status(std::string_view bytes)>;

// True for the form of a commit or an etag: a SHA-1 or a SHA-256.
bool IsHubHash(std::string_view text);

absl::Status NoSuchModel(std::string_view model_id, long http);

// Asks for the file's commit, etag and size. `revision` is "main" or a commit.
absl::StatusOr<std::variant<HubFile, NoHubFile>> FindHubFile(const std::string& model_id,
                                                             std::string_view revision,
                                                             std::string_view name,
                                                             Context& context);

// Gives `sink` exactly file.size bytes, or fails. Reports progress, and goes on after a break.
absl::Status DownloadHubFile(const HubFile& file, ByteSink sink, Context& context);

}  // namespace likeness::store
