#pragma once

#include <map>
#include <string>

#include "common/models/file_choice.h"
#include "services/store/hub/cache.h"
#include "services/store/hub/hub.h"

namespace likeness::store {

// One commit of a repository, as the cache has it. Not thread-safe.
class CachedSnapshot : public ModelFolder {
 public:
  // That which the cache knows as main.
  explicit CachedSnapshot(const std::string& model_id)
      : cache_(model_id), commit_(cache_.MainCommit()), listing_(cache_.Listing(commit_)) {}

  // False too for a file that the cache knows nothing of.
  absl::StatusOr<bool> Has(const std::string& path) override;
  absl::StatusOr<std::string> Read(const std::string& path) override;

  const HubCache& cache() const { return cache_; }
  const std::string& commit() const { return commit_; }
  // The paths that were asked for, and that the cache neither has nor knows to be absent.
  const std::vector<std::string>& unknown() const { return unknown_; }
  // True if the cache knows that the commit has the file, whether or not it holds it.
  bool Lists(const std::string& path) const { return listing_ && listing_->contains(path); }

 protected:
  HubCache cache_;
  std::string commit_;

 private:
  std::optional<std::set<std::string>> listing_;
  std::vector<std::string> unknown_;
};

// The hub's present commit of main. What it learns, it leaves in the cache.
class HubSnapshot : public CachedSnapshot {
 public:
  HubSnapshot(const std::string& model_id, Afford afford, Context& context);

  absl::StatusOr<bool> Has(const std::string& path) override;
  absl::StatusOr<std::string> Read(const std::string& path) override;
  // Puts a file that it has into the cache.
  absl::Status Fetch(const std::string& path);

 private:
  std::string model_id_;
  Afford afford_;
  Context& context_;
  std::map<std::string, HubFile> found_;
};

}  // namespace likeness::store
