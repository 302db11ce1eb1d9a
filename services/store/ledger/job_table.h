#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/api/commands.h"
#include "likeness/v1/result.pb.h"
#include "likeness/v1/token.pb.h"
#include "services/store/disk/database.h"
#include "services/store/scheduling/task_id.h"

namespace likeness::store {

// Takes an operation's name, or just its number.
absl::StatusOr<JobId> ParseOperationName(std::string_view project, std::string_view name);
// projects/PROJECT/operations/NUMBER.
std::string OperationName(const JobId& id);

// A row of the table "jobs", which jobs.sql explains.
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
  v1::Token caller;
};

struct EndedJob {
  JobId id;
  absl::StatusCode code;
};
using Ended = absl::StatusOr<std::vector<EndedJob>>;

// The jobs' rows, pins and names, within a transaction.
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

  absl::Status SetRequest(const JobId& id, const Message& request);
  absl::Status SetCrashes(const JobId& id, int64_t crashes);
  // Keeps data or a chunk from collection until the job ends.
  absl::Status Pin(const JobId& id, std::string_view digest);
  absl::Status Unpin(const JobId& id, std::string_view digest);

  // Records, and pins, what the name means to the job. `input` has a digest.
  absl::Status FixName(const JobId& id, std::string_view name, v1::Content content,
                       const v1::Input& input, bool pulled = false);
  absl::StatusOr<std::optional<v1::Input>> FixedName(const JobId& id, std::string_view name,
                                                     v1::Content content);
  // The digests, by name, of the models that unfinished jobs have pulled: this one, or with the
  // number 0, any in the project.
  absl::StatusOr<std::map<std::string, std::string>> PulledModels(const JobId& id);

  // Each ends the job unless it has ended, and cancels its subjobs. They return the jobs ended.
  Ended Succeed(const JobId& id, v1::Result& result);
  Ended Fail(const JobId& id, const absl::Status& error);

 private:
  absl::StatusOr<std::vector<JobRow>> Select(const char* sql, Database::Parameters parameters);
  Ended End(const JobId& id, absl::StatusCode code, std::string_view message);

  Database& database_;
};

}  // namespace likeness::store
