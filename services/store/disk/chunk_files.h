// Chunks as files, at chunks/PROJECT/DIGEST. A file gets that name only once it is synced, so one
// that exists is whole. A process checks each file against its digest before it first reads from
// it, and again if the file changes. No project sees another's.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/data/chunks.h"
#include "common/disk/files.h"
#include "common/disk/store_folder.h"

namespace likeness::store {

// A folder that goes with its last owner, or else at the store's next start.
using Scratch = std::shared_ptr<const std::filesystem::path>;

// Thread-safe.
class ChunkFiles {
 public:
  explicit ChunkFiles(std::filesystem::path home) : home_(std::move(home)) {}
  // Also clears away what an earlier process left half written.
  absl::Status Open();

  // `admit` is asked, once a new chunk counts towards a project's Bytes, whether it may be written.
  // It is set while no lease is in use, and may use the Storage.
  void SetAdmission(std::function<absl::Status(const std::string& project)> admit) {
    admit_ = std::move(admit);
  }

  ChunkList List() const { return ListChunks(home_); }
  std::vector<std::string> List(const std::string& project) const {
    return ListChunks(home_, project);
  }
  // The projects that have, or once had, a chunk.
  std::vector<std::string> Projects() const;
  // Of the project's chunks, staged ones too. Only a process's first call goes through the files.
  int64_t Bytes(const std::string& project);
  // Returns the chunk's bytes, or 0 if it has not been removed, as when a lease holds it.
  int64_t Remove(const std::string& project, const std::string& digest);

  absl::StatusOr<Scratch> MakeScratch();
  // While the folder that this returns is kept, removed chunks move there, out of their projects.
  absl::StatusOr<Scratch> SpareRemoved();
  // Reads a chunk that is in place or in `spared`, and checks it. NOT_FOUND if it is in neither.
  absl::Status ReadChecked(const std::string& project, const std::string& digest,
                           const Scratch& spared, std::string& bytes);

 private:
  friend class ChunkLease;

  // One project's chunks.
  struct Shelf {
    std::atomic<int64_t> staged_bytes = 0;
    std::mutex mutex;                 // Guards the rest, and each change to the project's folder.
    std::multiset<std::string> held;  // Digests.
    std::optional<int64_t> bytes;     // Of the folder, once it has been counted.
  };

  Shelf& ShelfOf(const std::string& project);
  std::filesystem::path PathOf(const std::string& project, const std::string& digest) const {
    return ChunkFolder(home_, project) / digest;
  }
  std::filesystem::path NewStagingPath();
  absl::Status Verify(const std::string& project, const std::string& digest, const OpenFile& file);
  // So that importing or computing its data again replaces it. Returns the error to report.
  absl::Status SetAside(const std::string& project, const std::string& digest,
                        const OpenFile& damaged);
  void RememberSound(const std::string& path, int64_t changed);

  const std::filesystem::path home_;
  std::function<absl::Status(const std::string&)> admit_;
  std::atomic<int64_t> staged_files_ = 0;
  std::mutex mutex_;  // May be taken within a shelf's, never around one.
  std::map<std::string, Shelf> shelves_;
  std::unordered_map<std::string, int64_t> sound_;  // Paths, with the time of their last change.
  Scratch::weak_type spared_;
};

// One job's or call's use of a project's chunks. None that it holds or puts is removed while it
// lives. Those it puts are staged, and vanish with it unless it publishes them. Thread-safe.
class ChunkLease : public ChunkStore {
 public:
  ChunkLease(ChunkFiles& files, const std::string& project)
      : files_(files), project_(project), shelf_(files.ShelfOf(project)) {}
  ~ChunkLease() override;

  // A new chunk has to be admitted, so this is never called within a transaction.
  absl::StatusOr<v1::Chunk> Put(std::string_view bytes) override;
  absl::Status Read(const v1::Chunk& chunk, int64_t offset, std::span<char> out) override;

  // These two stage a valid chunk without asking for its admission: from bytes that are known to
  // be its own, and from another project's file, which the two then share.
  absl::Status PutKnown(const v1::Chunk& chunk, std::string_view bytes);
  absl::Status Link(const v1::Chunk& chunk, const std::string& from_project);

  // Takes a valid chunk. False if the project lacks it.
  bool Hold(const v1::Chunk& chunk);
  // Holds every chunk that the message mentions, and refuses one that is invalid or missing.
  absl::Status HoldAll(const google::protobuf::Message& message);

  // Makes the staged chunks durable. A row may mention them only after this.
  absl::Status Publish();
  void Discard();
  // Also lets go of those that it holds.
  void Release();

 private:
  struct Staged {
    std::filesystem::path path;
    int64_t bytes;
    bool sound;  // This process has hashed it.
  };

  // Has `make` write the chunk's file at a path, unless the project or the lease has the chunk.
  absl::Status Stage(const v1::Chunk& chunk, bool sound,
                     absl::FunctionRef<absl::Status(const std::filesystem::path&)> make);
  absl::Status Shelve(const std::string& digest, const Staged& staged);
  void Drop(const Staged& staged);
  absl::StatusOr<std::shared_ptr<const OpenFile>> Opened(const v1::Chunk& chunk);

  ChunkFiles& files_;
  const std::string project_;
  ChunkFiles::Shelf& shelf_;
  std::mutex mutex_;
  std::set<std::string> held_;                                   // Digests.
  std::map<std::string, Staged> staged_;                         // By digest.
  std::map<std::string, std::shared_ptr<const OpenFile>> open_;  // By digest; a few.
};

}  // namespace likeness::store
