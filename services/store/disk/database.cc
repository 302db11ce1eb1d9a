#include "services/store/disk/database.h"

#include <sqlite3.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace likeness::store {
namespace {

// A change to the schema needs a new version, and a migration from each released one.
constexpr int kFormatVersion = 3;
constexpr char kSchema[] = {
#embed "schema/data.sql"
    ,
#embed "schema/jobs.sql"
    ,
#embed "schema/access.sql"
    , 0};
// The schema itself adds the tables that are missing.
constexpr char kFromFormat1[] = "ALTER TABLE jobs ADD caller BLOB NOT NULL DEFAULT x'';";

constexpr int kPagesPerStep = 256;
constexpr int kStepsBetweenInterrupts = 100'000;

}  // namespace

int64_t Database::Row::Integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::string_view Database::Row::Bytes(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

absl::Status Database::Open(const std::filesystem::path& path,
                            absl::FunctionRef<bool()> may_create) {
  path_ = path;
  RETURN_IF_ERROR(Check(sqlite3_open(path.c_str(), &connection_)));
  // In exclusive mode the write-ahead log needs no shared memory, which NFS lacks.
  RETURN_IF_ERROR(Script("PRAGMA locking_mode = EXCLUSIVE"));
  ASSIGN_OR_RETURN(const int64_t version, Number("PRAGMA user_version"));
  if (version == 0 && !may_create()) {
    return absl::DataLossError(path_ +
                               " is missing or empty, but the store has chunks. Put it back, or "
                               "move the whole folder aside to start afresh.");
  }
  if (version > kFormatVersion) {
    return BadInput(path_, " has store format ", version,
                    ", and this Likeness knows formats up to ", kFormatVersion,
                    ". Upgrade Likeness, or set another LIKENESS_HOME.");
  }
  RETURN_IF_ERROR(
      Script("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
             "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 16777216"));
  if (version == kFormatVersion) return absl::OkStatus();
  RETURN_IF_ERROR(Transaction([&] {
    return Script(absl::StrCat(version == 1 ? kFromFormat1 : "", kSchema,
                               "PRAGMA user_version = ", kFormatVersion)
                      .c_str());
  }));
  return Flush();
}

absl::StatusOr<sqlite3_stmt*> Database::Prepared(const char* sql) {
  RETURN_IF_ERROR(Health());
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr) {
    RETURN_IF_ERROR(Check(sqlite3_prepare_v2(connection_, sql, -1, &statement, nullptr)));
  }
  return statement;
}

absl::Status Database::Query(const char* sql, Parameters parameters,
                             absl::FunctionRef<void(const Row&)> visit) {
  ASSIGN_OR_RETURN(sqlite3_stmt* const statement, Prepared(sql));
  const absl::Cleanup reset = [statement] { sqlite3_reset(statement); };
  int index = 0;
  for (const auto& parameter : parameters) {
    ++index;
    // A null pointer would bind NULL, and not an empty value.
    const auto start = [](std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); };
    if (const auto* text = std::get_if<std::string_view>(&parameter)) {
      RETURN_IF_ERROR(Check(sqlite3_bind_text64(statement, index, start(*text), text->size(),
                                                SQLITE_STATIC, SQLITE_UTF8)));
    } else if (const auto* blob = std::get_if<Blob>(&parameter)) {
      RETURN_IF_ERROR(Check(sqlite3_bind_blob64(statement, index, start(blob->bytes),
                                                blob->bytes.size(), SQLITE_STATIC)));
    } else {
      RETURN_IF_ERROR(Check(sqlite3_bind_int64(statement, index, std::get<int64_t>(parameter))));
    }
  }
  int code;
  while ((code = sqlite3_step(statement)) == SQLITE_ROW) visit(Row(statement));
  return Check(code);
}

absl::Status Database::Execute(const char* sql, Parameters parameters) {
  return Query(sql, parameters, [](const Row&) {});
}

absl::StatusOr<std::optional<std::string>> Database::Value(const char* sql, Parameters parameters) {
  std::optional<std::string> value;
  RETURN_IF_ERROR(Query(sql, parameters, [&](const Row& row) { value = row.Bytes(0); }));
  return value;
}

absl::StatusOr<int64_t> Database::Number(const char* sql, Parameters parameters) {
  int64_t number = 0;
  RETURN_IF_ERROR(Query(sql, parameters, [&](const Row& row) { number = row.Integer(0); }));
  return number;
}

absl::Status Database::Transaction(absl::FunctionRef<absl::Status()> body) {
  RETURN_IF_ERROR(Execute("BEGIN"));
  absl::Status status = CatchExceptions(body);
  if (status.ok()) status = Execute("COMMIT");
  // After some errors SQLite has rolled back by itself.
  if (sqlite3_get_autocommit(connection_) == 0) status.Update(Execute("ROLLBACK"));
  return status;
}

// Syncing the log is what SQLite's synchronous = FULL adds to each commit.
absl::Status Database::Flush() {
  RETURN_IF_ERROR(Health());
  if (changes() == flushed_changes_) return absl::OkStatus();
  sqlite3_file* log = nullptr;
  RETURN_IF_ERROR(
      Check(sqlite3_file_control(connection_, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log)));
  if (log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) != SQLITE_OK) {
    // The system drops what it could not write, so a second sync would succeed over a gap in the
    // log, and all commits behind a gap are lost. Only SQLite's recovery looks for one.
    failure_ = SystemError(errno, "sync " + path_);
    failed_ = true;
    sqlite3_db_config(connection_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    return failure_;
  }
  flushed_changes_ = changes();
  return absl::OkStatus();
}

int64_t Database::changes() const { return sqlite3_total_changes64(connection_); }

absl::Status Database::Define(const char* name,
                              std::function<int64_t(const std::string&)> function) {
  auto& kept = functions_[name] = std::move(function);
  const auto call = [](sqlite3_context* context, int, sqlite3_value** values) {
    const absl::Status status = CatchExceptions([&] {
      const auto* text = reinterpret_cast<const char*>(sqlite3_value_text(values[0]));
      const auto& called = *static_cast<decltype(function)*>(sqlite3_user_data(context));
      sqlite3_result_int64(context, called(text ? text : ""));
      return absl::OkStatus();
    });
    if (!status.ok())
      sqlite3_result_error(context, status.message().data(), status.message().size());
  };
  return Check(sqlite3_create_function(connection_, name, 1, SQLITE_UTF8 | SQLITE_DIRECTONLY, &kept,
                                       call, nullptr, nullptr));
}

void Database::InterruptWhen(std::function<bool()> abandoned) {
  abandoned_ = std::move(abandoned);
  sqlite3_progress_handler(
      connection_, kStepsBetweenInterrupts,
      [](void* self) -> int { return static_cast<Database*>(self)->abandoned_(); }, this);
}

absl::Status Database::CopyTo(const std::filesystem::path& path, Alone alone) {
  Database copy;
  copy.path_ = path;
  RETURN_IF_ERROR(copy.Check(sqlite3_open(path.c_str(), &copy.connection_)));
  RETURN_IF_ERROR(copy.Script("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"));
  sqlite3_backup* backup = sqlite3_backup_init(copy.connection_, "main", connection_, "main");
  if (backup == nullptr) return copy.Check(sqlite3_errcode(copy.connection_));
  absl::Status status;
  int code = SQLITE_OK;
  for (int pages = kPagesPerStep, copied = 0; status.ok() && code == SQLITE_OK;) {
    status = alone([&] {
      code = sqlite3_backup_step(backup, pages);
      const int before = std::exchange(
          copied, sqlite3_backup_pagecount(backup) - sqlite3_backup_remaining(backup));
      // A rollback sends SQLite back to the first page. Longer steps get to the end even so.
      if (copied <= before) pages = std::min(pages, INT_MAX / 2) * 2;
    });
  }
  // This changes the source's list of copies, so it runs alone too.
  alone([&] { sqlite3_backup_finish(backup); }).IgnoreError();
  RETURN_IF_ERROR(status);
  return copy.Check(code);
}

absl::Status Database::ReplaceWith(Database& other) {
  sqlite3_backup* backup = sqlite3_backup_init(connection_, "main", other.connection_, "main");
  if (backup == nullptr) return Check(sqlite3_errcode(connection_));
  const int code = sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  RETURN_IF_ERROR(Check(code));
  flushed_changes_ = -1;
  return Flush();
}

absl::Status Database::CopyRows(const char* select, Database& other, const char* insert) {
  ASSIGN_OR_RETURN(sqlite3_stmt* const from, Prepared(select));
  ASSIGN_OR_RETURN(sqlite3_stmt* const to, other.Prepared(insert));
  absl::Status status;
  RETURN_IF_ERROR(Query(select, {}, [&](const Row&) {
    for (int column = 0; column < sqlite3_column_count(from); ++column) {
      status.Update(
          other.Check(sqlite3_bind_value(to, column + 1, sqlite3_column_value(from, column))));
    }
    status.Update(other.Execute(insert));
  }));
  return status;
}

absl::Status Database::Check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_DONE) return absl::OkStatus();
  if (code == SQLITE_INTERRUPT) return absl::CancelledError("The client has left.");
  if (code == SQLITE_FULL) return SystemError(ENOSPC, "write " + path_);
  if (code == SQLITE_IOERR) return SystemError(sqlite3_system_errno(connection_), "use " + path_);
  const std::string message = absl::StrCat(path_, ": ", sqlite3_errmsg(connection_), ".");
  return code == SQLITE_CORRUPT || code == SQLITE_NOTADB
             ? absl::DataLossError(message + " Restore the store from a backup.")
             : absl::InternalError(message);
}

absl::Status Database::Script(const char* sql) {
  return Check(sqlite3_exec(connection_, sql, nullptr, nullptr, nullptr));
}

}  // namespace likeness::store
