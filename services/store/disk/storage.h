#pragma once

#include <filesystem>
#include <memory>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "common/disk/files.h"
#include "services/store/disk/chunk_files.h"
#include "services/store/disk/database.h"

namespace likeness::store {

// A store's folder, which this process owns: its database and its chunks. In the database's SQL,
// chunk_bytes(PROJECT) is ChunkFiles::Bytes. Thread-safe.
class Storage {
 public:
  // Creates it if need be. FAILED_PRECONDITION means that another process owns it.
  static absl::StatusOr<std::unique_ptr<Storage>> Open(const std::filesystem::path& home);

  // Runs `body` alone, as one transaction. Its changes are on the disk when this returns OK.
  absl::Status Transact(absl::FunctionRef<absl::Status(Database&)> body) {
    const std::lock_guard lock(mutex_);
    const int64_t before = database_.changes();
    RETURN_IF_ERROR(database_.Transaction([&] { return body(database_); }));
    return database_.changes() == before ? absl::OkStatus() : database_.Flush();
  }

  // The same, but a loss of power may undo it, until a later change is transacted or Flush is
  // called. So a quick job waits for the disk once, at its end.
  absl::Status TransactLazily(absl::FunctionRef<absl::Status(Database&)> body) {
    const std::lock_guard lock(mutex_);
    return database_.Transaction([&] { return body(database_); });
  }

  absl::Status Flush() {
    const std::lock_guard lock(mutex_);
    return database_.Flush();
  }

  // The same, for a body that returns absl::StatusOr.
  template <typename Body, typename Outcome = std::invoke_result_t<Body, Database&>>
  Outcome Obtain(Body body) {
    Outcome outcome;
    RETURN_IF_ERROR(
        Transact([&](Database& database) { return (outcome = body(database)).status(); }));
    return outcome;
  }

  // Writes the database to a new file as it stands at one moment, while others go on using it.
  absl::Status CopyDatabase(const std::filesystem::path& path,
                            absl::FunctionRef<absl::Status()> keep_going);
  // Makes the database a copy of `other`, if `prepare`, which sees it last, agrees.
  absl::Status ReplaceDatabase(Database& other, absl::FunctionRef<absl::Status(Database&)> prepare);

  absl::Status Health() const { return database_.Health(); }

  ChunkFiles& chunks() { return chunks_; }

 private:
  Storage(const std::filesystem::path& home, OpenFile lock)
      : lock_(std::move(lock)), chunks_(home) {}

  OpenFile lock_;
  ChunkFiles chunks_;
  std::mutex mutex_;
  Database database_;
};

}  // namespace likeness::store
