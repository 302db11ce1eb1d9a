// Gives disk space back. Named data, provenance, and whatever an unfinished job or a call in
// progress needs are never touched. A file goes only once its rows' removal is on the disk.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "services/store/disk/storage.h"

namespace likeness::store {

struct Retention {
  // Unnamed data beyond this many bytes is evicted, the least recently used first.
  int64_t disk_budget;
  // But not while a client may be about to pass it to its next job.
  std::chrono::microseconds unnamed_data = std::chrono::hours(1);
  std::chrono::microseconds uploads = std::chrono::days(1);
  std::chrono::microseconds finished_jobs = std::chrono::days(30);
};

// Collects once, and counts what it removes. Several may run at the same time.
class Collection {
 public:
  explicit Collection(Storage& storage) : storage_(storage) {}

  // Removes, in every project, what the retention does not keep, and then makes room.
  absl::Status CollectGarbage(const Retention& retention);
  // If the project has used up nine tenths of its quota, removes its garbage. Then, until it is
  // below that mark, the uploads and unnamed data that it has not used for as long as `grace`.
  absl::Status MakeRoom(const std::string& project, std::chrono::microseconds grace);
  // Removes the project's uploads, and all of its unnamed data, jobs' tables too, however new.
  absl::Status RemoveUnnamed(const std::string& project);
  // Removes a name or one version, and its data at once if nothing else needs that. Under a
  // storage quota, the uploads that the data came from go too.
  absl::Status RemoveItem(const std::string& project, std::string_view name);
  // Removes a model's earlier versions that have this digest, and what else their jobs made and
  // nothing needs.
  absl::Status RemoveCheckpoint(const std::string& project, std::string_view name,
                                std::string_view digest);
  // Removes those of these chunks that nothing needs.
  absl::Status Sweep(const std::string& project, std::span<const std::string> chunks);

  // As quotas count them.
  int64_t bytes() const { return bytes_; }
  int64_t chunks() const { return chunks_; }
  int64_t data() const { return data_; }

 private:
  // Takes a DELETE from the table "data" that returns a row for each. Gives their number.
  absl::StatusOr<int64_t> DeleteData(Database& database, const char* sql,
                                     Database::Parameters parameters);
  absl::Status Sweep(const std::string& project) {
    return Sweep(project, storage_.chunks().List(project));
  }
  // The bytes above the mark.
  absl::StatusOr<int64_t> Excess(const std::string& project);

  Storage& storage_;
  int64_t bytes_ = 0;
  int64_t chunks_ = 0;
  int64_t data_ = 0;
};

// Runs `attempt`. If it finds no room, makes what room the project can spare and runs it again.
absl::Status WithRoom(Storage& storage, const std::string& project,
                      absl::FunctionRef<absl::Status()> attempt);

}  // namespace likeness::store
