#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "absl/functional/function_ref.h"
#include "common/errors/status.h"

struct sqlite3;
struct sqlite3_stmt;

namespace likeness::store {

// The store's SQLite database. Not thread-safe.
class Database {
 public:
  struct Blob {
    std::string_view bytes;
  };
  using Parameters = std::initializer_list<std::variant<int64_t, std::string_view, Blob>>;

  // Valid while it is visited. NULL reads as 0 or as empty.
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t Integer(int column) const;
    std::string_view Bytes(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  Database() = default;
  Database(const Database&) = delete;
  ~Database();

  // Refuses a file from a later release. In a new file it creates the tables, if `may_create`.
  absl::Status Open(const std::filesystem::path& path, absl::FunctionRef<bool()> may_create);

  // `sql` is a literal, which is prepared once. `visit` must not use the database.
  absl::Status Query(const char* sql, Parameters parameters,
                     absl::FunctionRef<void(const Row&)> visit);
  absl::Status Execute(const char* sql, Parameters parameters = {});
  // The first column of the last row; nothing if there is no row.
  absl::StatusOr<std::optional<std::string>> Value(const char* sql, Parameters parameters);
  // The same for a number; 0 if there is no row.
  absl::StatusOr<int64_t> Number(const char* sql, Parameters parameters = {});

  // Makes all of `body`'s changes, or none. They survive the process once this returns OK.
  absl::Status Transaction(absl::FunctionRef<absl::Status()> body);
  // Makes the transactions so far survive a loss of power too.
  absl::Status Flush();
  // Once the disk has failed a Flush, this and all further use fail, until the file is opened
  // again. Any thread may ask.
  absl::Status Health() const { return failed_ ? failure_ : absl::OkStatus(); }
  // The rows changed since it was opened.
  int64_t changes() const;

  // Lets SQL call NAME(text).
  absl::Status Define(const char* name, std::function<int64_t(const std::string&)> function);
  // From now on, a long statement fails with CANCELLED once `abandoned` is true.
  void InterruptWhen(std::function<bool()> abandoned);

  // Writes a copy to a new file, a little at a time, each time within `alone`, which runs the
  // step and then says whether to go on. In between, others may use and change the database: the
  // copy is of how it stands at the end.
  using Alone = absl::FunctionRef<absl::Status(absl::FunctionRef<void()> step)>;
  absl::Status CopyTo(const std::filesystem::path& path, Alone alone);
  // Makes this a copy of `other`, durably and all at once. Not within a transaction.
  absl::Status ReplaceWith(Database& other);
  // Adds to one of `other`'s tables the rows that this one has there. `select` gives them, and
  // `insert` takes the same columns.
  absl::Status CopyRows(const char* select, Database& other, const char* insert);

 private:
  absl::StatusOr<sqlite3_stmt*> Prepared(const char* sql);
  absl::Status Check(int code) const;
  absl::Status Script(const char* sql);

  sqlite3* connection_ = nullptr;
  std::string path_;
  int64_t flushed_changes_ = -1;  // Creating tables changes no row.
  absl::Status failure_;
  std::atomic<bool> failed_ = false;
  std::map<const char*, sqlite3_stmt*> statements_;
  std::map<std::string, std::function<int64_t(const std::string&)>> functions_;
  std::function<bool()> abandoned_;
};

}  // namespace likeness::store
