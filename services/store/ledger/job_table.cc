#include "services/store/ledger/job_table.h"

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/api/wire_status.h"
#include "common/errors/wording.h"
#include "services/store/catalog/catalog.h"

#define SELECT_JOBS                                                                               \
  "SELECT project, id, parent, method, state, crashes, request_id, request_digest, create_time, " \
  "end_time, message, caller FROM jobs "

namespace likeness::store {

absl::StatusOr<JobId> ParseOperationName(std::string_view project, std::string_view name) {
  ASSIGN_OR_RETURN(const std::string_view rest, WithinProject(project, name));
  JobId id{std::string(project)};
  if (absl::SimpleAtoi(absl::StripPrefix(rest, "operations/"), &id.number)) return id;
  return AtField("name", BadInput(Quoted(name), " is neither an operation's name nor its number."));
}

std::string OperationName(const JobId& id) {
  return ResourceName(id.project, "operations", absl::StrCat(id.number));
}

absl::Status JobTable::Insert(JobRow& row) {
  row.create_time = Now();
  ASSIGN_OR_RETURN(row.id.number,
                   database_.Number("SELECT ifnull(max(id), 0) + 1 FROM jobs WHERE project = ?",
                                    {row.id.project}));
  return database_.Execute(
      "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, 0, ?, ?, ?, NULL, ?, ?)",
      {row.id.project, row.id.number, row.parent, row.method, int64_t{row.state}, row.request_id,
       row.request_digest, row.create_time, Database::Blob{row.message},
       Database::Blob{row.caller.SerializeAsString()}});
}

absl::StatusOr<std::vector<JobRow>> JobTable::Select(const char* sql,
                                                     Database::Parameters parameters) {
  std::vector<JobRow> rows;
  RETURN_IF_ERROR(database_.Query(sql, parameters, [&](const Database::Row& row) {
    const auto text = [&](int column) { return std::string(row.Bytes(column)); };
    rows.push_back({{text(0), row.Integer(1)},
                    row.Integer(2),
                    text(3),
                    static_cast<v1::JobMetadata::State>(row.Integer(4)),
                    row.Integer(5),
                    text(6),
                    text(7),
                    row.Integer(8),
                    row.Integer(9),
                    text(10)});
    rows.back().caller.ParseFromString(row.Bytes(11));
  }));
  return rows;
}

absl::StatusOr<JobRow> JobTable::Get(const JobId& id) {
  ASSIGN_OR_RETURN(auto rows,
                   Select(SELECT_JOBS "WHERE project = ? AND id = ?", {id.project, id.number}));
  if (!rows.empty()) return std::move(rows.front());
  return AtField("name", absl::NotFoundError(absl::StrCat("There is no operation ", id.number,
                                                          ". `likeness jobs ls` lists them.")));
}

absl::StatusOr<int64_t> JobTable::NumberOfRequest(std::string_view project,
                                                  std::string_view request_id) {
  return database_.Number(
      "SELECT id FROM jobs WHERE project = ? AND request_id = ? AND request_id != ''",
      {project, request_id});
}

absl::StatusOr<std::vector<JobRow>> JobTable::List(std::string_view project, int64_t before,
                                                   bool unfinished, bool finished, int limit) {
  return Select(
      SELECT_JOBS
      "WHERE project = ? AND id < ? AND iif(end_time IS NULL, ?, ?) ORDER BY id DESC LIMIT ?",
      {project, before, unfinished, finished, limit});
}

absl::StatusOr<std::vector<JobRow>> JobTable::Unfinished() {
  return Select(SELECT_JOBS "WHERE end_time IS NULL ORDER BY create_time", {});
}

absl::Status JobTable::SetRequest(const JobId& id, const Message& request) {
  return database_.Execute(
      "UPDATE jobs SET message = ? WHERE project = ? AND id = ? AND end_time IS NULL",
      {Database::Blob{request.SerializeAsString()}, id.project, id.number});
}

absl::Status JobTable::SetCrashes(const JobId& id, int64_t crashes) {
  return database_.Execute(
      "UPDATE jobs SET crashes = ?1 WHERE project = ?2 AND id = ?3 AND crashes != ?1",
      {crashes, id.project, id.number});
}

absl::Status JobTable::Pin(const JobId& id, std::string_view digest) {
  return database_.Execute(
      "INSERT OR IGNORE INTO pins SELECT project, id, ? FROM jobs "
      "WHERE project = ? AND id = ? AND end_time IS NULL",
      {digest, id.project, id.number});
}

absl::Status JobTable::Unpin(const JobId& id, std::string_view digest) {
  return database_.Execute("DELETE FROM pins WHERE project = ? AND job = ? AND digest = ?",
                           {id.project, id.number, digest});
}

absl::Status JobTable::FixName(const JobId& id, std::string_view name, v1::Content content,
                               const v1::Input& input, bool pulled) {
  RETURN_IF_ERROR(Pin(id, input.digest()));
  return database_.Execute(
      "INSERT OR IGNORE INTO job_names SELECT project, id, ?, ?, ?, ?, ? FROM jobs "
      "WHERE project = ? AND id = ? AND end_time IS NULL",
      {name, int64_t{content}, pulled, input.digest(), input.label(), id.project, id.number});
}

absl::StatusOr<std::optional<v1::Input>> JobTable::FixedName(const JobId& id, std::string_view name,
                                                             v1::Content content) {
  std::optional<v1::Input> input;
  RETURN_IF_ERROR(database_.Query(
      "SELECT digest, label FROM job_names "
      "WHERE project = ? AND job = ? AND name = ? AND content = ?",
      {id.project, id.number, name, int64_t{content}}, [&](const Database::Row& row) {
        input.emplace().set_digest(row.Bytes(0));
        input->set_label(row.Bytes(1));
      }));
  return input;
}

absl::StatusOr<std::map<std::string, std::string>> JobTable::PulledModels(const JobId& id) {
  std::map<std::string, std::string> digests;
  RETURN_IF_ERROR(database_.Query(
      "SELECT name, digest FROM job_names WHERE project = ? AND ? IN (0, job) AND pulled",
      {id.project, id.number},
      [&](const Database::Row& row) { digests.emplace(row.Bytes(0), row.Bytes(1)); }));
  return digests;
}

Ended JobTable::Succeed(const JobId& id, v1::Result& result) {
  return End(id, absl::StatusCode::kOk, SerialiseWithoutData(result));
}

Ended JobTable::Fail(const JobId& id, const absl::Status& error) {
  return End(id, error.code(), ToProto(error).SerializeAsString());
}

Ended JobTable::End(const JobId& id, absl::StatusCode code, std::string_view message) {
  const int64_t state = code == absl::StatusCode::kOk          ? v1::JobMetadata::STATE_SUCCEEDED
                        : code == absl::StatusCode::kCancelled ? v1::JobMetadata::STATE_CANCELLED
                                                               : v1::JobMetadata::STATE_FAILED;
  RETURN_IF_ERROR(
      database_.Execute("UPDATE jobs SET state = ?, end_time = ?, message = ? WHERE project = ? "
                        "AND id = ? AND end_time IS NULL",
                        {state, Now(), Database::Blob{message}, id.project, id.number}));
  for (const char* sql : {"DELETE FROM pins WHERE project = ? AND job = ?",
                          "DELETE FROM shards WHERE project = ? AND job = ?",
                          "DELETE FROM job_names WHERE project = ? AND job = ?"}) {
    RETURN_IF_ERROR(database_.Execute(sql, {id.project, id.number}));
  }
  ASSIGN_OR_RETURN(const auto subjobs,
                   Select(SELECT_JOBS "WHERE project = ? AND parent = ? AND end_time IS NULL",
                          {id.project, id.number}));
  std::vector<EndedJob> ended = {{id, code}};
  for (const JobRow& subjob : subjobs) {
    ASSIGN_OR_RETURN(const auto more,
                     Fail(subjob.id, absl::CancelledError("Its study has ended.")));
    ended.insert(ended.end(), more.begin(), more.end());
  }
  return ended;
}

}  // namespace likeness::store
