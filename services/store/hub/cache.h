#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "services/store/hub/client.h"

namespace likeness::store {

// One model's folder in the cache that Hugging Face's own libraries use: blobs/ETAG holds the
// bytes, snapshots/COMMIT/NAME links to them, .no_exist/COMMIT/NAME marks a file that the commit
// lacks, trees/COMMIT.json may list all that it has, and refs/main names a commit. Threads,
// processes and users may share it.
class HubCache {
 public:
  explicit HubCache(const std::string& model_id);

  // Empty if the cache knows none.
  std::string MainCommit() const;
  absl::Status SetMainCommit(const std::string& commit) const;

  // All of the commit's files, if `hf download` has left a list of them.
  std::optional<std::set<std::string>> Listing(const std::string& commit) const;

  bool KnowsAbsent(const std::string& commit, std::string_view name) const;
  absl::Status MarkAbsent(const std::string& commit, std::string_view name) const;

  std::filesystem::path PathOf(const std::string& commit, std::string_view name) const;
  bool Has(const std::string& commit, std::string_view name) const;
  // Downloads the file, unless the cache has its bytes. Only a whole, checked file is kept.
  absl::Status Add(const HubFile& file, Context& context) const;
  // Fails, after the last bytes, if they do not match the file's etag.
  absl::Status Read(const std::string& commit, std::string_view name, ByteSink sink,
                    Context& context) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace likeness::store
