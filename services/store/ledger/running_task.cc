#include "services/store/ledger/running_task.h"

#include "common/api/build.h"
#include "common/data/digest.h"
#include "common/jobs/rehearsal.h"
#include "services/store/catalog/collector.h"
#include "services/store/catalog/inputs.h"
#include "services/store/catalog/keyed_rows.h"
#include "services/store/catalog/quotas.h"
#include "services/store/catalog/sharing.h"
#include "services/store/hub/hub.h"

namespace likeness::store {
namespace {
constexpr std::chrono::milliseconds kPollTime(100);
}

absl::Status RunningTask::GivenUp() const {
  return absl::AbortedError(absl::StrCat(
      in_process_ ? "The server" : "A worker", " died ", kMostCrashes,
      " times while running this job, so it was given up. See ",
      in_process_ ? "the server's log (server.log in the store's folder)" : "the workers' logs",
      ". If memory ran out, lower LIKENESS_MEMORY_BUDGET."));
}

RunningTask::RunningTask(Ledger& ledger, std::string stream, TaskId id, bool in_process)
    : ledger_(ledger),
      storage_(ledger.storage_),
      stream_(std::move(stream)),
      id_(std::move(id)),
      in_process_(in_process),
      lease_(storage_.chunks(), id_.job.project) {}

std::unique_ptr<ClaimedTask> RunningTask::Claim(Ledger& ledger, const std::string& stream,
                                                const TaskId& id, bool in_process) {
  std::unique_ptr<RunningTask> task(new RunningTask(ledger, stream, id, in_process));
  const absl::Status loaded = task->Load();
  if (loaded.ok()) return task;
  ledger.Fail(id.job, loaded);
  return nullptr;
}

absl::Status RunningTask::Load() {
  RETURN_IF_ERROR(storage_.Transact([&](Database& database) -> absl::Status {
    ASSIGN_OR_RETURN(row_, JobTable(database).Get(id_.job));
    if (row_.finished()) return absl::CancelledError("The job has ended.");
    ASSIGN_OR_RETURN(crashes_,
                     is_main() ? row_.crashes : ShardTable(database, id_.job).Crashes(id_.shard));
    return absl::OkStatus();
  }));
  if (crashes_ >= kMostCrashes) return GivenUp();
  ASSIGN_OR_RETURN(request_, RequestOf(row_));
  return absl::OkStatus();
}

bool RunningTask::last_chance() const { return crashes_ == kMostCrashes - 1; }

absl::Status RunningTask::StillWanted(Database& database) const {
  ASSIGN_OR_RETURN(const JobRow row, JobTable(database).Get(id_.job));
  if (row.finished()) return absl::CancelledError("The job was cancelled.");
  return CheckTimeout(row, *request_);
}

absl::Status RunningTask::SetCrashes(Database& database, int64_t crashes) const {
  return is_main() ? JobTable(database).SetCrashes(id_.job, crashes)
                   : ShardTable(database, id_.job).SetCrashes(id_.shard, crashes);
}

absl::StatusOr<v1::Assignment> RunningTask::Begin(Context& context) {
  begun_ = true;
  ledger_.live_.Begin(id_, context);
  RETURN_IF_ERROR(context.KeepGoing());
  if (in_process_) {  // No one would be left to count the crash afterwards.
    RETURN_IF_ERROR(storage_.TransactLazily(
        [&](Database& database) { return SetCrashes(database, crashes_ + 1); }));
  }
  v1::Assignment assignment;
  if (stream_ == kPullStream) {
    RETURN_IF_ERROR(ForEachInput(*request_, [&](v1::Input& input, const FieldDescriptor& field) {
      const bool with_weights = WeightsUseOf(*request_, field) == WeightsUse::kRead;
      return input.has_name() ? Pull(input, with_weights, context) : absl::OkStatus();
    }));
  } else {
    RETURN_IF_ERROR(
        storage_.TransactLazily([&](Database& database) { return Assign(database, assignment); }));
  }
  return assignment;
}

absl::Status RunningTask::Assign(Database& database, v1::Assignment& assignment) {
  RETURN_IF_ERROR(StillWanted(database));
  Catalog catalog(database, id_.job.project);
  ShardTable shards(database, id_.job);
  if (is_main()) {
    ASSIGN_OR_RETURN(stored_, ledger_.keys_.Recall(catalog, *request_, lease_));
    if (stored_) return absl::OkStatus();
  } else {
    ASSIGN_OR_RETURN(*assignment.mutable_shard(), shards.Get(id_.shard));
  }
  ASSIGN_OR_RETURN(
      const auto computed,
      shards.Computed(is_main() ? std::nullopt : std::optional(assignment.shard().loop())));
  assignment.mutable_computed()->Assign(computed.begin(), computed.end());
  assignment.set_shard_seconds(ledger_.options_.shard_seconds);
  RETURN_IF_ERROR(lease_.HoldAll(assignment));
  RETURN_IF_ERROR(lease_.HoldAll(*request_));

  const std::unique_ptr<Message> loaded(request_->New());
  loaded->CopyFrom(*request_);
  const bool is_real = RehearsingOf(*request_) == Rehearsing::kNo;
  RETURN_IF_ERROR(ForEachInput(*loaded, [&](v1::Input& input, const FieldDescriptor& field) {
    if (input.label().empty()) input.set_label(field.name());
    if (is_main()) {
      RETURN_IF_ERROR(LoadInputToSend(catalog, RuleOf(field).content(), input, lease_));
      return is_real ? AtField(field.name(), RefuseStandIn(input.value())) : absl::OkStatus();
    }
    // The job's pins keep the chunks, and there may be too many to look at for each shard.
    ASSIGN_OR_RETURN(v1::Data data, catalog.GetData(input.digest()));
    *input.mutable_value() = std::move(data);
    return absl::OkStatus();
  }));
  assignment.mutable_request()->PackFrom(*loaded);
  return absl::OkStatus();
}

absl::Status RunningTask::Pull(v1::Input& input, bool with_weights, Context& context) {
  const std::string name = input.name();
  bool known = false;
  RETURN_IF_ERROR(storage_.TransactLazily([&](Database& database) -> absl::Status {
    JobTable jobs(database);
    const auto stored = Catalog(database, id_.job.project).Find("models/" + name);
    ASSIGN_OR_RETURN(auto pulled, jobs.PulledModels({id_.job.project}));
    known = stored.ok() || pulled.contains(name);
    if (!known) return absl::IsNotFound(stored.status()) ? absl::OkStatus() : stored.status();
    input.set_digest(stored.ok() ? stored->digest() : pulled[name]);
    return jobs.FixName(id_.job, name, v1::CONTENT_MODEL, input, !stored.ok());
  }));
  if (known) return absl::OkStatus();

  const auto afford = [&](int64_t bytes) {
    return WithRoom(storage_, id_.job.project, [&] {
      return storage_.Transact(
          [&](Database& database) { return CheckStorageQuota(database, id_.job.project, bytes); });
    });
  };
  v1::Data data;
  ASSIGN_OR_RETURN(*data.mutable_model(), PullModel(name, afford, context, with_weights));
  RETURN_IF_ERROR(lease_.Publish());
  return storage_.TransactLazily([&](Database& database) -> absl::Status {
    ASSIGN_OR_RETURN(const std::string digest, Catalog(database, id_.job.project).PutData(data));
    input.set_digest(digest);
    // Only a model with its weights may come to stand under the id.
    return JobTable(database).FixName(id_.job, name, v1::CONTENT_MODEL, input, with_weights);
  });
}

absl::Status RunningTask::Find(const std::string& name, v1::Content content) {
  return storage_.TransactLazily([&](Database& database) -> absl::Status {
    JobTable jobs(database);
    ASSIGN_OR_RETURN(const auto fixed, jobs.FixedName(id_.job, name, content));
    if (fixed) return absl::OkStatus();
    v1::Input input;
    input.set_name(name);
    RETURN_IF_ERROR(
        AdoptSharedInput(database, row_.caller, id_.job.project, content, input, lease_));
    Catalog catalog(database, id_.job.project);
    RETURN_IF_ERROR(FixInput(catalog, content, input, lease_, WeightsUse::kUnknown));
    return input.has_digest() ? jobs.FixName(id_.job, name, content, input) : absl::OkStatus();
  });
}

absl::StatusOr<std::string> RunningTask::Start(const Message& request) {
  // By this id, a later run of the job finds the subjob again, unless it is another build's.
  const std::string request_id = absl::StrCat(
      MarkOf(RehearsingOf(request)), "step/", id_.job.number, "/",
      DigestOf(absl::StrCat(BuildDigest(), request.GetTypeName(), request.SerializeAsString())));
  const std::unique_ptr<Message> fixed(request.New());
  fixed->CopyFrom(request);
  JobId subjob{id_.job.project};
  RETURN_IF_ERROR(storage_.Transact([&](Database& database) -> absl::Status {
    JobTable jobs(database);
    ASSIGN_OR_RETURN(subjob.number, jobs.NumberOfRequest(subjob.project, request_id));
    if (subjob.number != 0) {
      ASSIGN_OR_RETURN(const JobRow earlier, jobs.Get(subjob));
      if (earlier.parent == id_.job.number) return absl::OkStatus();
      return absl::AlreadyExistsError("Another job has taken the request id " + request_id + ".");
    }
    return ForEachInput(
        *fixed, [&](v1::Input& input, const FieldDescriptor& field) -> absl::Status {
          ASSIGN_OR_RETURN(const auto found,
                           jobs.FixedName(id_.job, input.name(), RuleOf(field).content()));
          if (!found) return absl::OkStatus();
          if (input.label().empty()) input.set_label(found->label());
          input.set_digest(found->digest());
          return absl::OkStatus();
        });
  }));
  if (subjob.number != 0) return OperationName(subjob);

  RETURN_IF_ERROR(
      SetFromText(*fixed, *fixed->GetDescriptor()->FindFieldByName("request_id"), request_id));
  ASSIGN_OR_RETURN(subjob, ledger_.Submit(subjob.project, row_.caller, *fixed, id_.job.number));
  // A cancellation in between has missed this subjob.
  const absl::Status wanted =
      storage_.Transact([&](Database& database) { return StillWanted(database); });
  if (!wanted.ok()) ledger_.Fail(subjob, wanted);
  return OperationName(subjob);
}

absl::StatusOr<google::longrunning::Operation> RunningTask::Poll(const std::string& operation) {
  ASSIGN_OR_RETURN(const JobId subjob, ParseOperationName(id_.job.project, operation));
  return ledger_.Await(subjob, kPollTime);
}

absl::StatusOr<v1::FoundRows> RunningTask::FindRows(std::string_view keys) {
  return storage_.Obtain(
      [&](Database& database) { return FindKeyedRows(database, id_.job.project, keys, lease_); });
}

}  // namespace likeness::store
