// Chunks as files, at chunks/PROJECT/DIGEST. A file gets that name only once it is synced, so one
// that exists is whole. A process checks each file against its digest before it first reads from
// it, and again if the file changes. Projects share nothing.
#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/data/chunks.h"
#include "services/store/disk/files.h"

namespace likeness::store {

// Thread-safe.
class ChunkFiles {
 public:
  explicit ChunkFiles(std::filesystem::path home) : home_(std::move(home)) {}
  // Also clears away what an earlier process left half written.
  absl::Status Open();

  // Each project's digests.
  std::map<std::string, std::vector<std::string>> List() const;
  // Does nothing to a chunk that a lease holds.
  void Remove(const std::string& project, const std::string& digest);

 private:
  friend class ChunkLease;
  std::filesystem::path Folder(const std::string& project) const {
    return home_ / "chunks" / project;
  }
  std::filesystem::path Staging() const { return home_ / "staging"; }
  // Sets a damaged file aside, so that importing or computing its data again replaces it.
  absl::Status Verify(const std::string& path, const OpenFile& file, const v1::Chunk& chunk);
  void RememberSound(const std::string& path, int64_t changed);

  const std::filesystem::path home_;
  std::atomic<int64_t> staged_files_ = 0;
  std::mutex mutex_;
  std::multiset<std::string> held_;                 // Paths.
  std::unordered_map<std::string, int64_t> sound_;  // Paths, with the time of their last change.
};

// One job's or call's use of a project's chunks. None that it holds or puts is removed while it
// lives. Those it puts are staged, and vanish with it unless it publishes them. Thread-safe.
class ChunkLease : public ChunkStore {
 public:
  ChunkLease(ChunkFiles& files, const std::string& project)
      : files_(files), folder_(files.Folder(project)) {}
  ~ChunkLease() override;

  absl::StatusOr<v1::Chunk> Put(std::string_view bytes) override;
  absl::Status Read(const v1::Chunk& chunk, int64_t offset, std::span<char> out) override;

  // Takes a valid chunk. False if the project lacks it.
  bool Hold(const v1::Chunk& chunk);
  // Holds every chunk that the message mentions, and refuses one that is invalid or missing.
  absl::Status HoldAll(const google::protobuf::Message& message);

  // Makes the staged chunks durable. A row may mention them only after this.
  absl::Status Publish();
  void Discard();

 private:
  absl::StatusOr<std::shared_ptr<const OpenFile>> Opened(const v1::Chunk& chunk);

  ChunkFiles& files_;
  const std::filesystem::path folder_;
  std::mutex mutex_;
  std::set<std::string> held_;                                   // Paths.
  std::map<std::string, std::filesystem::path> staged_;          // By digest.
  std::map<std::string, std::shared_ptr<const OpenFile>> open_;  // By digest; a few.
};

}  // namespace likeness::store
