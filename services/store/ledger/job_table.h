#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/api/commands.h"
#include "likeness/v1/result.pb.h"
#include "services/store/disk/database.h"

namespace likeness::store {

// A job's place in the ledger. Numbers start at 1 in each project.
struct JobId {
  // Takes an operation's name, or just its number.
  static absl::StatusOr<JobId> Parse(std::string_view project, std::string_view name);
  // projects/PROJECT/operations/NUMBER.
  std::string Name() const;
  auto operator<=>(const JobId&) const = default;

  std::string project;
  int64_t number = 0;
};

// A row of the table "jobs", which schema.sql explains.
struct JobRow {
  bool finished() const { return end_time != 0; }

  JobId id;
  int64_t parent = 0;
  std::string method;
  v1::JobMetadata::State state = v1::JobMetadata::STATE_QUEUED;
  int64_t crashes = 0;
  std::string request_id;
  std::string request_digest;
  int64_t create_time = 0;
  int64_t end_time = 0;
  std::string message;
};

// The jobs' rows and pins, within a transaction.
class JobTable {
 public:
  explicit JobTable(Database& database) : database_(database) {}

  // Gives the row its number and time.
  absl::Status Insert(JobRow& row);
  absl::StatusOr<JobRow> Get(const JobId& id);
  // 0 if there is none.
  absl::StatusOr<int64_t> NumberOfRequest(std::string_view project, std::string_view request_id);
  // Newest first, from below `before`.
  absl::StatusOr<std::vector<JobRow>> List(std::string_view project, int64_t before,
                                           bool unfinished, bool finished, int limit);
  // Of all projects, oldest first.
  absl::StatusOr<std::vector<JobRow>> Unfinished();

  absl::Status SetState(const JobId& id, v1::JobMetadata::State state, int64_t more_crashes = 0);
  // Keeps data or a chunk from collection until the job ends.
  absl::Status Pin(const JobId& id, std::string_view digest);

  // Each ends the job unless it has ended, and cancels its subjobs. They return the jobs ended.
  absl::StatusOr<std::vector<JobId>> Succeed(const JobId& id, v1::Result& result);
  absl::StatusOr<std::vector<JobId>> Fail(const JobId& id, const absl::Status& error);

 private:
  absl::StatusOr<std::vector<JobRow>> Select(const char* sql, Database::Parameters parameters);
  absl::StatusOr<std::vector<JobId>> End(const JobId& id, v1::JobMetadata::State state,
                                         std::string_view message);

  Database& database_;
};

}  // namespace likeness::store
