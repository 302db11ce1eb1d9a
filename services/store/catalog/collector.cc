#include "services/store/catalog/collector.h"

#include <algorithm>
#include <span>
#include <vector>

#include "services/store/catalog/catalog.h"

#define DATA_IS_UNUSED                                                                            \
  "NOT EXISTS (SELECT 1 FROM items i WHERE i.project = data.project AND i.digest = data.digest) " \
  "AND NOT EXISTS (SELECT 1 FROM pins p WHERE p.project = data.project AND p.digest = "           \
  "data.digest)"

namespace likeness::store {
namespace {

// Chunks looked at in one transaction, during which other calls wait.
constexpr size_t kSweepBatch = 256;

// Runs after the rows' removal has committed, so that a crash never leaves a row without its file.
absl::Status Sweep(Storage& storage, const std::string& project,
                   std::span<const std::string> chunks) {
  for (size_t first = 0; first < chunks.size(); first += kSweepBatch) {
    RETURN_IF_ERROR(storage.Transact([&](Database& database) -> absl::Status {
      for (const std::string& chunk :
           chunks.subspan(first, std::min(kSweepBatch, chunks.size() - first))) {
        ASSIGN_OR_RETURN(
            const int64_t used,
            database.Number(
                "SELECT EXISTS (SELECT 1 FROM data_chunks WHERE project = ?1 AND chunk = ?2) "
                "OR EXISTS (SELECT 1 FROM uploads WHERE project = ?1 AND chunk = ?2) "
                "OR EXISTS (SELECT 1 FROM pins WHERE project = ?1 AND digest = ?2)",
                {project, chunk}));
        if (used == 0) storage.chunks().Remove(project, chunk);
      }
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CollectGarbage(Storage& storage, const Retention& retention) {
  RETURN_IF_ERROR(storage.Transact([&](Database& database) -> absl::Status {
    const int64_t now = Now();
    RETURN_IF_ERROR(database.Execute("DELETE FROM uploads WHERE use_time <= ?",
                                     {now - retention.uploads.count()}));
    // A project's last job stays, so that its number is not given again.
    RETURN_IF_ERROR(
        database.Execute("DELETE FROM jobs WHERE end_time <= ? AND "
                         "id < (SELECT max(id) FROM jobs later WHERE later.project = jobs.project)",
                         {now - retention.finished_jobs.count()}));
    return database.Execute(
        "DELETE FROM data WHERE use_time <= ? AND (project, digest) IN (SELECT project, digest "
        "FROM ("
        "SELECT project, digest, sum(bytes) OVER (ORDER BY use_time DESC, digest) AS total FROM "
        "data "
        "WHERE evictable AND " DATA_IS_UNUSED ") WHERE total > ?)",
        {now - retention.unnamed_data.count(), retention.disk_budget});
  }));
  for (const auto& [project, chunks] : storage.chunks().List()) {
    RETURN_IF_ERROR(Sweep(storage, project, chunks));
  }
  return absl::OkStatus();
}

absl::Status RemoveItem(Storage& storage, const std::string& project, std::string_view name) {
  std::vector<std::string> chunks;
  RETURN_IF_ERROR(storage.Transact([&](Database& database) -> absl::Status {
    ASSIGN_OR_RETURN(const auto digests, Catalog(database, project).Unname(name));
    for (const std::string& digest : digests) {
      RETURN_IF_ERROR(database.Query(
          "SELECT chunk FROM data_chunks WHERE project = ? AND digest = ?", {project, digest},
          [&](const Database::Row& row) { chunks.emplace_back(row.Bytes(0)); }));
      RETURN_IF_ERROR(
          database.Execute("DELETE FROM data WHERE project = ? AND digest = ? AND " DATA_IS_UNUSED,
                           {project, digest}));
    }
    return absl::OkStatus();
  }));
  return Sweep(storage, project, chunks);
}

}  // namespace likeness::store
