#include "common/jobs/attempt.h"

#include <algorithm>
#include <chrono>

#include "common/api/wire_status.h"
#include "common/compute/machine.h"
#include "common/jobs/earlier_work.h"
#include "common/jobs/rehearse.h"
#include "common/jobs/timed_sharder.h"
#include "common/telemetry/log.h"
#include "common/telemetry/metrics.h"

namespace likeness {
namespace {

// Waits for subjobs until the task has had its time.
class PatientSubjobs : public Subjobs {
 public:
  PatientSubjobs(ClaimedTask& task, double patience, Context& context, v1::Outcome& early_end)
      : task_(task), patience_(patience), context_(context), early_end_(early_end) {}

  absl::Status Find(const std::string& name, v1::Content content) override {
    return task_.Find(name, content);
  }

  absl::StatusOr<std::string> Start(const Message& request) override {
    RETURN_IF_ERROR(context_.KeepGoing());
    return task_.Start(request);
  }

  absl::StatusOr<v1::Result> Wait(const std::string& name, std::string_view step) override {
    while (true) {
      RETURN_IF_ERROR(context_.KeepGoing());
      ASSIGN_OR_RETURN(const auto operation, task_.Poll(name));
      if (operation.has_error()) return FromProto(operation.error());
      if (v1::Result result; operation.response().UnpackTo(&result)) return result;
      // The time up to the first wait will be spent again on the next run.
      if (repeated_seconds_ == 0) repeated_seconds_ = watch_.Seconds();
      if (watch_.Seconds() > std::max(patience_, kWorkPerSetUp * repeated_seconds_)) {
        early_end_.mutable_awaiting()->set_operation(name);
        early_end_.mutable_awaiting()->set_step(step);
        return absl::AbortedError("The job goes on when its step has ended.");
      }
      v1::JobMetadata metadata;
      operation.metadata().UnpackTo(&metadata);
      const v1::Progress& progress = metadata.progress();
      context_.Mirror(Behind(step, {progress.stage(), progress.done(), progress.total()}));
    }
  }

 private:
  ClaimedTask& task_;
  const double patience_;
  Context& context_;
  v1::Outcome& early_end_;
  const Stopwatch watch_;
  double repeated_seconds_ = 0;
};

class StoredWork : public EarlierWork {
 public:
  StoredWork(ClaimedTask& task, std::string_view device, v1::Outcome& outcome)
      : task_(task), device_(device), outcome_(outcome) {}

  std::string_view device() const override { return device_; }
  absl::StatusOr<v1::FoundRows> Find(std::string_view keys) override {
    return task_.FindRows(keys);
  }
  void Remember(v1::KeyedRows rows) override { *outcome_.add_keyed_rows() = std::move(rows); }

 private:
  ClaimedTask& task_;
  const std::string_view device_;
  v1::Outcome& outcome_;
};

absl::Status Run(const Service& service, ClaimedTask& task, std::string_view name, Context& context,
                 OnBatched on_batched, v1::Outcome& outcome) {
  const Stopwatch watch;
  ASSIGN_OR_RETURN(const v1::Assignment assignment, task.Begin(context));
  Log(Severity::kInfo, "task_begun", {{"task", name}});
  if (!assignment.has_request()) {
    outcome.mutable_result();
    return absl::OkStatus();
  }
  static const auto* const processor = new std::string(ProcessorType());
  const std::string device =
      absl::StrCat(service.accelerator, service.accelerator.empty() ? "" : " and ", *processor);
  for (const Analysis& analysis : service.analyses) {
    google::protobuf::Arena arena;  // A Table has a string for each cell.
    Message* const request = NewRequest(*analysis.method)->New(&arena);
    if (!assignment.request().UnpackTo(request)) continue;
    if (analysis.batched) on_batched(assignment.has_shard());
    StoredWork earlier_work(task, device, outcome);
    context.Attach(earlier_work);
    v1::Outcome early_end;
    PatientSubjobs subjobs(task, assignment.shard_seconds(), context, early_end);
    TimedSharder sharder(assignment, watch.Seconds(), early_end);
    context.Attach(subjobs, sharder);
    outcome.set_precision(analysis.precision);
    absl::Status status = RehearsingOf(*request) == Rehearsing::kNo
                              ? analysis.run(*request, context, outcome)
                              : Rehearse(analysis, *request, context, outcome);
    if (early_end.kind_case() != v1::Outcome::KIND_NOT_SET) {
      outcome = std::move(early_end);
      status = absl::OkStatus();
    } else if (status.ok() && assignment.has_shard()) {
      status = absl::InternalError("The analysis did not reach the loop of its shard.");
    }
    // Such text could not be sent or stored, or would never be read again.
    if (status.ok() &&
        !outcome.result().New(&arena)->ParseFromString(outcome.result().SerializeAsString())) {
      status = BadInput("A name or label in the input is not UTF-8 text. Save it as UTF-8.");
    }
    outcome.set_device(device);
    return status;
  }
  return absl::UnimplementedError(
      absl::StrCat("This worker does not run ", assignment.request().type_url(), "."));
}

std::string_view KindOf(const v1::Outcome& outcome) {
  return v1::Outcome::descriptor()->FindFieldByNumber(outcome.kind_case())->name();
}

}  // namespace

v1::Outcome Attempt(const Service& service, ClaimedTask& task, std::string_view name,
                    Context& context, OnBatched on_batched) {
  const Stopwatch watch;
  v1::Outcome outcome;
  const absl::Status status =
      CatchExceptions([&] { return Run(service, task, name, context, on_batched, outcome); });
  if (!status.ok()) *outcome.mutable_error() = ToProto(status);
  Observe(metrics::kComputeSeconds, {{"service", service.name()}}, watch.Seconds());
  Log(Severity::kInfo, "task_ended",
      {{"task", name}, {"outcome", KindOf(outcome)}, {"seconds", watch.Seconds()}});
  return outcome;
}

}  // namespace likeness
