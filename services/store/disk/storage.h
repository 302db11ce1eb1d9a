#pragma once

#include <filesystem>
#include <memory>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "services/store/disk/chunk_files.h"
#include "services/store/disk/database.h"
#include "services/store/disk/files.h"

namespace likeness::store {

// A store's folder, which this process owns: its database and its chunks. Thread-safe.
class Storage {
 public:
  // Creates it if need be. FAILED_PRECONDITION means that another process owns it.
  static absl::StatusOr<std::unique_ptr<Storage>> Open(const std::filesystem::path& home) {
    RETURN_IF_ERROR(MakeFolder(home));
    ASSIGN_OR_RETURN(OpenFile lock, LockFolder(home));
    std::unique_ptr<Storage> storage(new Storage(home, std::move(lock)));
    RETURN_IF_ERROR(storage->chunks_.Open());
    // To a new database, every chunk would be garbage.
    RETURN_IF_ERROR(storage->database_.Open(home / "store.sqlite",
                                            [&] { return storage->chunks_.List().empty(); }));
    return storage;
  }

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
