#include "services/store/ledger/ledger.h"

#include "absl/strings/str_replace.h"
#include "common/data/checkpoint_name.h"
#include "common/data/digest.h"
#include "common/data/kinds.h"
#include "common/errors/wording.h"
#include "common/jobs/rehearsal.h"
#include "common/telemetry/metrics.h"
#include "services/store/catalog/collector.h"
#include "services/store/catalog/inputs.h"
#include "services/store/catalog/quotas.h"
#include "services/store/catalog/sharing.h"
#include "services/store/ledger/training_stage.h"

namespace likeness::store {
namespace {

constexpr size_t kLongestRequestId = 128;

// The job that an earlier try of this request made, or 0.
absl::StatusOr<int64_t> EarlierTry(JobTable& jobs, const JobRow& row) {
  ASSIGN_OR_RETURN(const int64_t number, jobs.NumberOfRequest(row.id.project, row.request_id));
  if (number == 0) return 0;
  ASSIGN_OR_RETURN(const JobRow earlier, jobs.Get({row.id.project, number}));
  if (earlier.method == row.method && earlier.request_digest == row.request_digest) return number;
  return AtField("request_id", BadInput("The request id ", Quoted(row.request_id),
                                        " was used for another request. Use a new one for each."));
}

absl::Status CheckRequest(Message& request, bool is_subjob) {
  RETURN_IF_ERROR(ApplyFieldRules(request));
  if (CommonField(request, "request_id").size() > kLongestRequestId) {
    return AtField("request_id",
                   BadInput("A request id has at most ", kLongestRequestId, " bytes."));
  }
  const std::string name = CommonField(request, "name");
  if (!name.empty()) RETURN_IF_ERROR(CheckNewName(name));
  const Rehearsing rehearsing = RehearsingOf(request);
  if (rehearsing == Rehearsing::kNo) return absl::OkStatus();
  if (!is_subjob) {
    return AtField("request_id", BadInput("A request id may not start with ",
                                          Quoted(MarkOf(rehearsing)), ". Choose another."));
  }
  request.GetReflection()->ClearField(&request, request.GetDescriptor()->FindFieldByName("name"));
  return absl::OkStatus();
}

int64_t DeadlineOf(const JobRow& row, const Message& request) {
  const double seconds = TimeoutOf(request);
  return seconds == 0 ? 0 : row.create_time + static_cast<int64_t>(seconds * 1e6);
}

absl::Status TimedOut() {
  return absl::DeadlineExceededError("The job had not ended by its timeout, and was given up.");
}

}  // namespace

absl::Status CheckTimeout(const JobRow& row, const Message& request) {
  const int64_t deadline = DeadlineOf(row, request);
  return deadline != 0 && deadline <= Now() ? TimedOut() : absl::OkStatus();
}

absl::StatusOr<const MethodDescriptor*> FindJobMethod(std::string_view name) {
  for (const MethodDescriptor* method : JobMethods()) {
    if (method->full_name() == name) return method;
  }
  return absl::UnimplementedError(absl::StrCat("This release does not run ", name, "."));
}

absl::StatusOr<std::unique_ptr<Message>> RequestOf(const JobRow& row) {
  ASSIGN_OR_RETURN(const MethodDescriptor* method, FindJobMethod(row.method));
  std::unique_ptr<Message> request = NewRequest(*method);
  RETURN_IF_ERROR(ParseStored(row.message, *request));
  return request;
}

absl::StatusOr<Route> Ledger::RouteOf(Catalog& catalog, const JobRow& row, Message& request) {
  Route route{.stream = ServiceOf(MethodTaking(*request.GetDescriptor())),
              .share = ShareOf(row.id.project, row.caller),
              .step = row.parent != 0};
  RETURN_IF_ERROR(
      ForEachInput(request, [&](v1::Input& input, const FieldDescriptor& field) -> absl::Status {
        route.pulling |= input.has_name();
        // Any worker loads a face detector at once, so the network alone decides.
        if (field.name() == "detector") return absl::OkStatus();
        if (input.has_name()) {
          route.model = input.name();
        } else if (RuleOf(field).content() == v1::CONTENT_MODEL) {
          ASSIGN_OR_RETURN(const v1::Data data, catalog.GetData(input.digest()));
          route.model = data.model().source();
        }
        return absl::OkStatus();
      }));
  // A job that only hands its model to a step needs no worker of that model.
  if (route.stream == "studies") route.model.clear();
  return route;
}

absl::Status Ledger::Recover() {
  ASSIGN_OR_RETURN(const auto rows, storage_.Obtain([](Database& database) {
    return JobTable(database).Unfinished();
  }));
  for (const JobRow& row : rows) {
    if (const absl::Status resumed = Resume(row); !resumed.ok()) Fail(row.id, resumed);
  }
  return absl::OkStatus();
}

absl::Status Ledger::Resume(const JobRow& row) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Message> request, RequestOf(row));
  return storage_.Transact([&](Database& database) -> absl::Status {
    Catalog catalog(database, row.id.project);
    ASSIGN_OR_RETURN(const Route route, RouteOf(catalog, row, *request));
    ShardTable shards(database, row.id);
    RETURN_IF_ERROR(shards.DropOtherBuilds());
    ASSIGN_OR_RETURN(const ShardTable::Remainder remainder, shards.Remaining());
    live_.Add(row.id, route, DeadlineOf(row, *request), remainder);
    return absl::OkStatus();
  });
}

absl::StatusOr<JobId> Ledger::Submit(const std::string& project, const v1::Token& caller,
                                     const Message& given, int64_t parent) {
  const MethodDescriptor& method = MethodTaking(*given.GetDescriptor());
  const std::unique_ptr<Message> request = NewRequest(method);
  JobRow row{.id = {project},
             .parent = parent,
             .method = std::string(method.full_name()),
             .request_id = CommonField(given, "request_id"),
             .caller = caller};
  if (!row.request_id.empty()) row.request_digest = DigestOf(given.SerializeAsString());

  ChunkLease lease(storage_.chunks(), project);
  std::optional<Route> route;  // Set if the job has to run.
  bool recalled = false;
  const auto record = [&](Database& database) -> absl::Status {
    route.reset();
    JobTable jobs(database);
    ASSIGN_OR_RETURN(row.id.number, EarlierTry(jobs, row));
    if (row.id.number != 0) return absl::OkStatus();

    // Names are read now, so a later version cannot change what the job computes.
    Catalog catalog(database, project);
    std::vector<std::string> needed;
    RETURN_IF_ERROR(ForEachInput(*request, [&](v1::Input& input, const FieldDescriptor& field) {
      RETURN_IF_ERROR(
          AdoptSharedInput(database, caller, project, RuleOf(field).content(), input, lease));
      const absl::Status fixed =
          FixInput(catalog, RuleOf(field).content(), input, lease, WeightsUseOf(*request, field));
      if (input.has_digest()) needed.push_back(input.digest());
      return fixed;
    }));
    const bool has_files = method.input_type()->FindFieldByName("files") != nullptr;
    RETURN_IF_ERROR(AtField(has_files ? "files" : "uploads", lease.HoldAll(*request)));
    for (const v1::Chunk* chunk : ChunksIn(*request)) needed.push_back(chunk->digest());

    ASSIGN_OR_RETURN(std::optional<v1::Result> stored, keys_.Recall(catalog, *request, lease));
    recalled = stored.has_value();
    if (!stored) {
      ASSIGN_OR_RETURN(route, RouteOf(catalog, row, *request));
      // A study that has been let in gets all of its steps.
      if (parent == 0) RETURN_IF_ERROR(CheckJobQuota(database, project));
      if (parent == 0) RETURN_IF_ERROR(scheduler_.Admit(*route, options_.most_jobs));
      row.message = request->SerializeAsString();
    }
    RETURN_IF_ERROR(jobs.Insert(row));
    if (stored) return Succeed(database, row, *request, *stored).status();
    for (const std::string& digest : needed) RETURN_IF_ERROR(jobs.Pin(row.id, digest));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(WithRoom(storage_, project, [&] {
    request->CopyFrom(given);
    RETURN_IF_ERROR(CheckRequest(*request, parent != 0));
    const std::lock_guard submitting(submitting_);
    RETURN_IF_ERROR(storage_.TransactLazily(record));
    if (route) live_.Add(row.id, *route, DeadlineOf(row, *request));
    return absl::OkStatus();
  }));
  if (route) Count(metrics::kResultLookups, {{"found", "no"}});
  if (recalled) FreeReplacedCheckpoint(storage_, row, *request, lease);
  return row.id;
}

Ended Ledger::Succeed(Database& database, const JobRow& row, const Message& request,
                      v1::Result& result) {
  JobTable jobs(database);
  const std::string name = CommonField(request, "name");
  const JobId study = {row.id.project, row.parent};
  ASSIGN_OR_RETURN(const v1::FitMapperRequest* stage, AsStageOfTraining(database, row, request));
  if (stage) RETURN_IF_ERROR(jobs.Unpin(study, stage->resume().digest()));
  for (v1::Output& output : *result.mutable_outputs()) {
    if (stage && output.name() != kCheckpointOutput) continue;
    RETURN_IF_ERROR(jobs.Pin(study, output.digest()));
    if (name.empty()) continue;
    const std::string suffix = stage ? "" : absl::StrReplaceAll(output.name(), {{"@", "_"}});
    ASSIGN_OR_RETURN(
        const v1::Item item,
        Catalog(database, row.id.project)
            .Name(suffix.empty() ? name : absl::StrCat(name, ".", suffix),
                  CollectionOf(output.data()), output.digest(), result.provenance().key()));
    output.set_item(absl::StrCat(item.name(), "@", item.version()));
  }
  return jobs.Succeed(row.id, result);
}

void Ledger::Fail(const JobId& id, const absl::Status& error) {
  const Ended ended =
      storage_.Obtain([&](Database& database) { return JobTable(database).Fail(id, error); });
  if (const std::lock_guard lock(mutex_); ended.ok()) {
    unrecorded_failures_.erase(id);
  } else {
    unrecorded_failures_.emplace(id, error);
  }
  const std::lock_guard submitted(submitting_);
  live_.End(ended.value_or(std::vector<EndedJob>{{id, error.code()}}));
}

absl::Status Ledger::Cancel(const JobId& id) {
  RETURN_IF_ERROR(
      storage_.Transact([&](Database& database) { return JobTable(database).Get(id).status(); }));
  Fail(id, absl::CancelledError("The job was cancelled."));
  return absl::OkStatus();
}

void Ledger::Tick() {
  std::unique_lock lock(mutex_);
  const std::map<JobId, absl::Status> unrecorded = unrecorded_failures_;
  lock.unlock();
  for (const auto& [id, error] : unrecorded) Fail(id, error);
  for (const JobId& id : live_.Overdue(Now())) Fail(id, TimedOut());
}

}  // namespace likeness::store
