#include "services/store/catalog/collector.h"

#include <algorithm>
#include <span>
#include <vector>

#include "services/store/catalog/catalog.h"
#include "services/store/catalog/quotas.h"

#define DATA_IS_UNUSED                                                                            \
  "NOT EXISTS (SELECT 1 FROM items i WHERE i.project = data.project AND i.digest = data.digest) " \
  "AND NOT EXISTS (SELECT 1 FROM pins p WHERE p.project = data.project AND p.digest = "           \
  "data.digest)"

namespace likeness::store {
namespace {

// Chunks looked at in one transaction, during which other calls wait.
constexpr size_t kSweepBatch = 256;

absl::StatusOr<bool> IsNeeded(Database& database, std::string_view project,
                              std::string_view chunk) {
  return database.Number(
      "SELECT EXISTS (SELECT 1 FROM data_chunks WHERE project = ?1 AND chunk = ?2) "
      "OR EXISTS (SELECT 1 FROM uploads WHERE project = ?1 AND chunk = ?2) "
      "OR EXISTS (SELECT 1 FROM pins WHERE project = ?1 AND digest = ?2)",
      {project, chunk});
}

absl::Status ForgetUploads(Database& database, std::string_view project, int64_t until) {
  return database.Execute("DELETE FROM uploads WHERE project = ? AND use_time <= ?",
                          {project, until});
}

// Visits the uploaded chunks of the files that the data came from, which its provenance names.
absl::Status VisitSources(Database& database, std::string_view project, std::string_view digest,
                          absl::FunctionRef<void(const Database::Row&)> visit) {
  std::vector<std::string> keys;
  RETURN_IF_ERROR(database.Query(
      "SELECT key FROM origins WHERE project = ?1 AND digest = ?2 UNION "
      "SELECT result_key FROM items WHERE project = ?1 AND digest = ?2",
      {project, digest}, [&](const Database::Row& row) { keys.emplace_back(row.Bytes(0)); }));
  for (const std::string& key : keys) {
    const auto result = Catalog(database, project).GetResult(key).value_or(std::nullopt);
    if (!result) continue;
    RETURN_IF_ERROR(database.Query(
        "SELECT chunk FROM json_tree(?2) CROSS JOIN uploads ON project = ?1 AND chunk = atom "
        "WHERE key = 'digest'",
        {project, result->provenance().request()}, visit));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int64_t> Collection::DeleteData(Database& database, const char* sql,
                                               Database::Parameters parameters) {
  constexpr const char* kManifestBytes = "SELECT sum(bytes) FROM usage";
  ASSIGN_OR_RETURN(const int64_t before, database.Number(kManifestBytes));
  int64_t count = 0;
  RETURN_IF_ERROR(database.Query(sql, parameters, [&](const Database::Row&) { ++count; }));
  ASSIGN_OR_RETURN(const int64_t after, database.Number(kManifestBytes));
  bytes_ += before - after;
  data_ += count;
  return count;
}

absl::Status Collection::Sweep(const std::string& project, std::span<const std::string> chunks) {
  while (!chunks.empty()) {
    const std::span batch = chunks.first(std::min(kSweepBatch, chunks.size()));
    chunks = chunks.subspan(batch.size());
    RETURN_IF_ERROR(storage_.Transact([&](Database& database) -> absl::Status {
      for (const std::string& chunk : batch) {
        ASSIGN_OR_RETURN(const bool needed, IsNeeded(database, project, chunk));
        if (needed) continue;
        // Its last row may have gone in a lazy transaction, which a loss of power would undo.
        RETURN_IF_ERROR(database.Flush());
        const int64_t bytes = storage_.chunks().Remove(project, chunk);
        bytes_ += bytes;
        chunks_ += bytes > 0;
      }
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::Status Collection::CollectGarbage(const Retention& retention) {
  std::vector<std::string> projects;
  RETURN_IF_ERROR(storage_.Transact([&](Database& database) -> absl::Status {
    const int64_t now = Now();
    RETURN_IF_ERROR(database.Execute("DELETE FROM uploads WHERE use_time <= ?",
                                     {now - retention.uploads.count()}));
    // A project's last job stays, so that its number is not given again.
    RETURN_IF_ERROR(
        database.Execute("DELETE FROM jobs WHERE end_time <= ? AND "
                         "id < (SELECT max(id) FROM jobs later WHERE later.project = jobs.project)",
                         {now - retention.finished_jobs.count()}));
    RETURN_IF_ERROR(
        DeleteData(database,
                   "DELETE FROM data WHERE use_time <= ? AND (project, digest) IN ("
                   "SELECT project, digest FROM (SELECT project, digest, "
                   "sum(bytes) OVER (ORDER BY use_time DESC, digest) AS total FROM data "
                   "WHERE evictable AND " DATA_IS_UNUSED ") WHERE total > ?) RETURNING 1",
                   {now - retention.unnamed_data.count(), retention.disk_budget})
            .status());
    ASSIGN_OR_RETURN(projects, ProjectsInUse(database, storage_.chunks()));
    return absl::OkStatus();
  }));
  for (const std::string& project : projects) {
    RETURN_IF_ERROR(Sweep(project));
    RETURN_IF_ERROR(MakeRoom(project, retention.unnamed_data));
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Collection::Excess(const std::string& project) {
  ASSIGN_OR_RETURN(const Quota quota,
                   storage_.Obtain([&](Database& database) { return QuotaOf(database, project); }));
  if (!quota.storage_bytes) return 0;
  storage_.chunks().Bytes(project);  // The first count is slow, and here no other call waits.
  ASSIGN_OR_RETURN(const int64_t bytes, storage_.Obtain([&](Database& database) {
    return StoredBytes(database, project);
  }));
  return bytes - *quota.storage_bytes / 10 * 9;
}

absl::Status Collection::MakeRoom(const std::string& project, std::chrono::microseconds grace) {
  const int64_t until = Now() - grace.count();
  // Data may share its chunks and so free less than its size. Each round aims twice as far.
  for (int round = 0;; ++round) {
    ASSIGN_OR_RETURN(const int64_t excess, Excess(project));
    if (excess <= 0) return absl::OkStatus();
    int64_t evicted = 0;
    RETURN_IF_ERROR(storage_.Transact([&](Database& database) -> absl::Status {
      if (round == 0) return absl::OkStatus();
      if (round == 1) return ForgetUploads(database, project, until);
      ASSIGN_OR_RETURN(
          evicted,
          DeleteData(database,
                     "DELETE FROM data WHERE project = ?1 AND digest IN ("
                     "SELECT digest FROM (SELECT digest, "
                     "sum(bytes) OVER (ORDER BY use_time, digest) - bytes AS earlier "
                     "FROM data WHERE project = ?1 AND evictable AND use_time <= ?2 "
                     "AND " DATA_IS_UNUSED ") WHERE earlier < ?3 * pow(2, ?4)) RETURNING 1",
                     {project, until, excess, round - 2}));
      return absl::OkStatus();
    }));
    if (round > 1 && evicted == 0) return absl::OkStatus();
    RETURN_IF_ERROR(Sweep(project));
  }
}

absl::Status Collection::RemoveUnnamed(const std::string& project) {
  RETURN_IF_ERROR(storage_.Transact([&](Database& database) {
    RETURN_IF_ERROR(ForgetUploads(database, project, INT64_MAX));
    return DeleteData(database,
                      "DELETE FROM data WHERE project = ? AND " DATA_IS_UNUSED " RETURNING 1",
                      {project})
        .status();
  }));
  return Sweep(project);
}

absl::Status Collection::RemoveItem(const std::string& project, std::string_view name) {
  std::vector<std::string> chunks;
  RETURN_IF_ERROR(storage_.Transact([&](Database& database) -> absl::Status {
    Catalog catalog(database, project);
    ASSIGN_OR_RETURN(const auto digests, catalog.DigestsOf(name));
    ASSIGN_OR_RETURN(const Quota quota, QuotaOf(database, project));
    const auto add = [&](const Database::Row& row) { chunks.emplace_back(row.Bytes(0)); };
    int64_t named = 0;
    for (const std::string& digest : digests) {
      ASSIGN_OR_RETURN(
          const int64_t time,
          database.Number("SELECT max(create_time) FROM items WHERE project = ? AND digest = ?",
                          {project, digest}));
      named = std::max(named, time);
      RETURN_IF_ERROR(
          database.Query("SELECT chunk FROM data_chunks WHERE project = ? AND digest = ?",
                         {project, digest}, add));
      if (quota.storage_bytes) RETURN_IF_ERROR(VisitSources(database, project, digest, add));
    }
    RETURN_IF_ERROR(catalog.Unname(name));
    for (const std::string& digest : digests) {
      RETURN_IF_ERROR(
          database.Execute("DELETE FROM data WHERE project = ? AND digest = ? AND " DATA_IS_UNUSED,
                           {project, digest}));
    }
    if (!quota.storage_bytes) return absl::OkStatus();
    for (const std::string& chunk : chunks) {  // A later upload is someone's next import.
      RETURN_IF_ERROR(
          database.Execute("DELETE FROM uploads WHERE project = ? AND chunk = ? AND use_time <= ?",
                           {project, chunk, named}));
    }
    return absl::OkStatus();
  }));
  return Sweep(project, chunks);
}

absl::Status Collection::RemoveCheckpoint(const std::string& project, std::string_view name,
                                          std::string_view digest) {
  std::vector<std::string> chunks;
  RETURN_IF_ERROR(storage_.Transact([&](Database& database) -> absl::Status {
    Catalog catalog(database, project);
    ASSIGN_OR_RETURN(const v1::Item latest, catalog.Find(absl::StrCat("models/", name)));
    std::vector<std::string> keys;
    RETURN_IF_ERROR(database.Query(
        "UPDATE items SET digest = NULL WHERE project = ? AND name = ? AND collection = 'models' "
        "AND version < ? AND digest = ? RETURNING result_key",
        {project, name, latest.version(), digest},
        [&](const Database::Row& row) { keys.emplace_back(row.Bytes(0)); }));
    for (const std::string& key : keys) {
      ASSIGN_OR_RETURN(const auto result, catalog.GetResult(key));
      if (!result) continue;
      for (const v1::Output& output : result->outputs()) {
        RETURN_IF_ERROR(
            database.Query("SELECT chunk FROM data_chunks WHERE project = ? AND digest = ?",
                           {project, output.digest()},
                           [&](const Database::Row& row) { chunks.emplace_back(row.Bytes(0)); }));
        // Tables stay, as two stages may have the same.
        RETURN_IF_ERROR(database.Execute(
            "DELETE FROM data WHERE project = ? AND digest = ? AND evictable AND " DATA_IS_UNUSED,
            {project, output.digest()}));
      }
    }
    return absl::OkStatus();
  }));
  return Sweep(project, chunks);
}

absl::Status WithRoom(Storage& storage, const std::string& project,
                      absl::FunctionRef<absl::Status()> attempt) {
  const absl::Status status = attempt();
  if (!absl::IsResourceExhausted(status)) return status;
  RETURN_IF_ERROR(Collection(storage).MakeRoom(project, Retention().unnamed_data));
  return attempt();
}

}  // namespace likeness::store
