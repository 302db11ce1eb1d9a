// How the ledger commits each way in which a task can end.
#include "absl/strings/str_join.h"
#include "common/api/wire_status.h"
#include "common/data/digest.h"
#include "common/data/kinds.h"
#include "common/jobs/rehearsal.h"
#include "common/telemetry/log.h"
#include "common/telemetry/metrics.h"
#include "services/store/catalog/collector.h"
#include "services/store/catalog/keyed_rows.h"
#include "services/store/ledger/running_task.h"
#include "services/store/ledger/training_stage.h"

namespace likeness::store {

void RunningTask::Finish(v1::Outcome outcome) {
  ledger_.live_.Release(id_);
  if (outcome.has_lost() || outcome.has_returned()) return Retry(outcome.has_lost());
  const absl::Status status = CatchExceptions([&] { return Commit(outcome); });
  if (status.ok()) return;
  lease_.Discard();  // On a full disk, this makes room to record the failure.
  if (ledger_.live_.stopping()) return Retry(false);
  ledger_.Fail(id_.job, status);
}

void RunningTask::Retry(bool crashed) {
  if (crashed) {
    Count(metrics::kLostTasks, {{"stream", stream_}});
    Log(Severity::kWarning, "task_lost", {{"task", id_.Name()}, {"stream", stream_}});
  }
  const int64_t crashes = crashes_ + (crashed && begun_);
  // If this is not recorded, the count is merely one out.
  storage_.TransactLazily([&](Database& database) { return SetCrashes(database, crashes); })
      .IgnoreError();
  if (crashes >= kMostCrashes) return ledger_.Fail(id_.job, GivenUp());
  ledger_.live_.Retry(id_, crashed && begun_);
}

absl::Status RunningTask::Commit(v1::Outcome& outcome) {
  if (outcome.error().code() != 0) return FromProto(outcome.error());
  if (begun_ && is_main()) {
    if (stream_ == kPullStream) return CommitPulls();
    if (outcome.has_result())
      return CommitResult(stored_ ? *stored_ : *outcome.mutable_result(), outcome);
    if (outcome.has_split()) return CommitSplit(outcome.split());
    if (outcome.has_shard()) return CommitState(outcome);
    if (outcome.has_awaiting()) return CommitWait(outcome.awaiting());
  }
  if (begun_ && !is_main() && outcome.has_shard()) return CommitShard(outcome);
  return absl::InternalError("A worker's outcome does not fit its task.");
}

absl::Status RunningTask::CommitPulls() {
  Route route;
  RETURN_IF_ERROR(storage_.TransactLazily([&](Database& database) -> absl::Status {
    Catalog catalog(database, id_.job.project);
    ASSIGN_OR_RETURN(route, Ledger::RouteOf(catalog, row_, *request_));
    RETURN_IF_ERROR(JobTable(database).SetRequest(id_.job, *request_));
    return SetCrashes(database, 0);
  }));
  ledger_.live_.Reroute(id_.job, route);
  return absl::OkStatus();
}

absl::Status RunningTask::CommitResult(v1::Result& result, const v1::Outcome& outcome) {
  if (!stored_) {
    v1::Provenance& provenance = *result.mutable_provenance();
    ASSIGN_OR_RETURN(provenance, ResultKeys::ProvenanceOf(*request_));
    provenance.set_precision(outcome.precision());
    if (IsStandIn(result)) provenance.set_key(DigestOf(absl::StrCat(kStandIn, provenance.key())));
    *provenance.mutable_create_time() = ToTimestamp(Now());
    for (const v1::Output& output : result.outputs()) RETURN_IF_ERROR(Validate(output.data()));
    if (!ChunksIn(result).empty()) RETURN_IF_ERROR(lease_.Publish());
    RETURN_IF_ERROR(lease_.HoldAll(result));
  }
  std::vector<EndedJob> ended;
  const auto record = [&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(StillWanted(database));
    Catalog catalog(database, id_.job.project);
    if (!stored_) {
      ASSIGN_OR_RETURN(std::set<std::string> devices, ShardTable(database, id_.job).Devices());
      devices.insert(outcome.device());
      result.mutable_provenance()->set_device(absl::StrJoin(devices, "; "));
      RETURN_IF_ERROR(catalog.PutResult(result));
      // The keys stand for the last worker's device.
      if (devices.size() == 1) {
        RETURN_IF_ERROR(RecordRows(database, id_.job.project, result, outcome.keyed_rows()));
      }
    }
    ASSIGN_OR_RETURN(const auto pulled, JobTable(database).PulledModels(id_.job));
    for (const auto& [name, digest] : pulled) {
      RETURN_IF_ERROR(catalog.Name(name, "models", digest).status());
    }
    ASSIGN_OR_RETURN(ended, Ledger::Succeed(database, row_, *request_, result));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(WithRoom(storage_, id_.job.project, [&] { return storage_.Transact(record); }));
  FreeReplacedCheckpoint(storage_, row_, *request_, lease_);
  ledger_.live_.End(ended);
  return absl::OkStatus();
}

// A loss of power may undo the commits below, which costs only the time to compute them again.

absl::Status RunningTask::CommitSplit(const v1::Split& split) {
  ShardTable::Remainder remainder;
  RETURN_IF_ERROR(storage_.TransactLazily([&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(StillWanted(database));
    ShardTable shards(database, id_.job);
    RETURN_IF_ERROR(shards.Cut(split));
    ASSIGN_OR_RETURN(remainder, shards.Remaining());
    return SetCrashes(database, 0);
  }));
  Log(Severity::kInfo, "split",
      {{"task", id_.Name()}, {"stage", split.stage()}, {"shards", std::ssize(remainder.shards)}});
  ledger_.live_.Split(id_.job, remainder);
  return absl::OkStatus();
}

absl::Status RunningTask::CommitShard(const v1::Outcome& outcome) {
  const v1::Shard& shard = outcome.shard();
  RETURN_IF_ERROR(lease_.Publish());
  RETURN_IF_ERROR(lease_.HoldAll(shard));
  bool last = false;
  RETURN_IF_ERROR(storage_.TransactLazily([&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(StillWanted(database));
    for (const v1::Chunk& chunk : shard.chunks()) {
      RETURN_IF_ERROR(JobTable(database).Pin(id_.job, chunk.digest()));
    }
    ASSIGN_OR_RETURN(last,
                     ShardTable(database, id_.job).Complete(id_.shard, shard, outcome.device()));
    return absl::OkStatus();
  }));
  ledger_.live_.CompleteShard(id_, shard.end() - shard.begin(), last);
  return absl::OkStatus();
}

absl::Status RunningTask::CommitState(const v1::Outcome& outcome) {
  RETURN_IF_ERROR(lease_.Publish());
  RETURN_IF_ERROR(lease_.HoldAll(outcome.shard()));
  std::vector<std::string> earlier;
  RETURN_IF_ERROR(storage_.TransactLazily([&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(StillWanted(database));
    ShardTable shards(database, id_.job);
    JobTable jobs(database);
    ASSIGN_OR_RETURN(const auto before, shards.Computed(std::nullopt));
    for (const v1::Shard& shard : before) {
      if (shard.loop() != outcome.shard().loop()) continue;
      for (const v1::Chunk& chunk : shard.chunks()) earlier.push_back(chunk.digest());
    }
    for (const std::string& digest : earlier) RETURN_IF_ERROR(jobs.Unpin(id_.job, digest));
    RETURN_IF_ERROR(shards.Save(outcome.shard(), outcome.device()));
    // Any shard may share a chunk with the state that has gone.
    ASSIGN_OR_RETURN(const auto after, shards.Computed(std::nullopt));
    for (const v1::Shard& shard : after) {
      for (const v1::Chunk& chunk : shard.chunks()) {
        RETURN_IF_ERROR(jobs.Pin(id_.job, chunk.digest()));
      }
    }
    return SetCrashes(database, 0);
  }));
  lease_.Release();
  Collection(storage_)
      .Sweep(id_.job.project, earlier)
      .IgnoreError();  // A collection gets the rest.
  Log(Severity::kInfo, "saved", {{"task", id_.Name()}});
  ledger_.live_.Split(id_.job, {});
  return absl::OkStatus();
}

absl::Status RunningTask::CommitWait(const v1::Awaiting& awaiting) {
  ASSIGN_OR_RETURN(const JobId subjob, ParseOperationName(id_.job.project, awaiting.operation()));
  RETURN_IF_ERROR(storage_.TransactLazily([&](Database& database) -> absl::Status {
    ASSIGN_OR_RETURN(const JobRow row, JobTable(database).Get(subjob));
    if (row.parent != id_.job.number)
      return absl::InternalError("A job waits only for its own steps.");
    return SetCrashes(database, 0);
  }));
  ledger_.live_.Suspend(id_.job, subjob, awaiting.step());
  return absl::OkStatus();
}

}  // namespace likeness::store
