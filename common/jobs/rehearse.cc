#include "common/jobs/rehearse.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <thread>
#include <utility>

#include "common/data/names.h"
#include "common/jobs/timed_sharder.h"
#include "common/models/awaited_weights.h"

namespace likeness {
namespace {

constexpr std::chrono::seconds kFullTime(5), kBriefTime(1);
constexpr double kMostLoopSeconds = 2;

// Counts that change how long a job takes, but not the shape of its result, with what is enough.
constexpr std::pair<std::string_view, int> kEfforts[] = {
    {"resamples", 20}, {"permutations", 20}, {"iterations", 1}, {"repeats", 1}, {"starts", 1}};

void LowerEfforts(Message& request) {
  for (const auto& [name, enough] : kEfforts) {
    const FieldDescriptor* field = request.GetDescriptor()->FindFieldByName(name);
    if (field == nullptr || field->cpp_type() != FieldDescriptor::CPPTYPE_INT32) continue;
    if (request.GetReflection()->GetInt32(request, field) > enough) {
      request.GetReflection()->SetInt32(&request, field, enough);
    }
  }
}

// The jobs that a rehearsal starts are rehearsals too.
class RehearsedSubjobs : public Subjobs {
 public:
  RehearsedSubjobs(Subjobs& jobs, Rehearsal& rehearsal) : jobs_(jobs), rehearsal_(rehearsal) {}

  absl::Status Find(const std::string& name, v1::Content content) override {
    return jobs_.Find(name, content);
  }

  absl::StatusOr<std::string> Start(const Message& request) override {
    if (rehearsal_.brief() && rehearsal_.stands_in()) return StopBeforeComputing();
    const std::unique_ptr<Message> marked(request.New());
    marked->CopyFrom(request);
    MarkRequest(rehearsal_.stands_in() ? Rehearsing::kOnStandIns : rehearsal_.kind(), *marked);
    return jobs_.Start(*marked);
  }

  absl::StatusOr<v1::Result> Wait(const std::string& operation, std::string_view step) override {
    absl::StatusOr<v1::Result> result = jobs_.Wait(operation, step);
    // What an analysis makes of a step that was cut short is not its real result either.
    if (absl::IsCancelled(result.status())) rehearsal_.StandIn();
    if (!result.ok() || !IsStandIn(*result)) return result;
    rehearsal_.StandIn();
    for (const std::string& omission : result->notes()) rehearsal_.Omit(omission);
    return result;
  }

 private:
  Subjobs& jobs_;
  Rehearsal& rehearsal_;
};

// Cancels the context once the rehearsal has had its time.
class Watchdog {
 public:
  Watchdog(const Rehearsal& rehearsal, Context& context)
      : thread_([this, &rehearsal, &context](const std::stop_token& stop) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any().wait_for(
              lock, stop, rehearsal.brief() ? kBriefTime : kFullTime, [] { return false; });
          if (stop.stop_requested() || !rehearsal.limited()) return;
          fired_ = true;
          context.Cancel();
        }) {}

  bool fired() const { return fired_; }

 private:
  std::atomic<bool> fired_ = false;
  std::jthread thread_;
};

bool AnyInput(Message& request, absl::FunctionRef<bool(const v1::Data&, v1::Content)> test) {
  bool found = false;
  ForEachInput(request, [&](const v1::Input& input, const FieldDescriptor& field) {
    found |= test(input.value(), RuleOf(field).content());
    return absl::OkStatus();
  }).IgnoreError();
  return found;
}

// Whether a failure may be due to the ways in which a stand-in differs from what it stands for.
bool MayBeOfStandIns(const absl::Status& failure, const Analysis& analysis, Message& request,
                     const Rehearsal& rehearsal, const Context& context) {
  // These compare the fingerprints of weights.
  if (RuleOf(*analysis.method).command().starts_with("faces-")) {
    const auto awaits = [](const v1::Data& data, auto) { return AwaitsWeights(data.model()); };
    const std::string field = FieldAtFault(failure);
    if (!rehearsal.stands_in()) return field == "model" && AnyInput(request, awaits);
    if (absl::IsResourceExhausted(failure)) return false;
    return field.empty() || IsOneOf(field, "features latents model layer generator mapper resume");
  }
  const std::string service = ServiceOf(*analysis.method);
  if (!rehearsal.stands_in() || service == "studies" || service == "embedding") return false;
  const bool of_memory = absl::IsResourceExhausted(failure);
  // Stand-in epochs keep the trials that the real ones lose by rejection.
  if ((of_memory || FieldAtFault(failure) == "labels") &&
      AnyInput(request, [](auto&, v1::Content content) { return content == v1::CONTENT_EPOCHS; })) {
    return true;
  }
  // A table's columns do not depend on the numbers, but the rows that meet a condition may.
  const FieldDescriptor* where = request.GetDescriptor()->FindFieldByName("where");
  const auto is_table = [](const v1::Data& data, auto) {
    return data.has_table() && IsStandIn(data);
  };
  if (where != nullptr && request.GetReflection()->FieldSize(request, where) > 0 &&
      AnyInput(request, is_table)) {
    return true;
  }
  // An analysis looks at shapes and labels before its first stage, and at numbers after it.
  return !of_memory && !context.progress().stage.empty();
}

}  // namespace

absl::Status Rehearse(const Analysis& analysis, Message& request, Context& context,
                      v1::Outcome& outcome) {
  const std::string service = ServiceOf(*analysis.method);
  Rehearsal rehearsal(RehearsingOf(request));
  // An import is only reading, and a study only waits.
  if (service == "store" || service == "studies") rehearsal.LiftTimeLimit();
  if (AnyInput(request, [](const v1::Data& data, auto) { return IsStandIn(data); })) {
    rehearsal.StandIn();
  }
  RehearsedSubjobs subjobs(context.subjobs(), rehearsal);
  context.Attach(subjobs, rehearsal);
  const Watchdog watchdog(rehearsal, context);

  absl::Status status = analysis.run(request, context, outcome);
  bool too_long = rehearsal.met_loop();
  bool in_doubt = !status.ok() && MayBeOfStandIns(status, analysis, request, rehearsal, context);
  // Up to the loop, all is well. For the jobs that follow, a shorter one may give a stand-in.
  if (too_long && !rehearsal.brief() && (service == "statistics" || service == "decoding")) {
    LowerEfforts(request);
    rehearsal.StandIn();
    v1::Assignment assignment;
    assignment.set_shard_seconds(kMostLoopSeconds);
    v1::Outcome early_end;
    TimedSharder sharder(assignment, 0, early_end);
    rehearsal.HandLoopsTo(sharder);
    status = analysis.run(request, context, outcome);
    too_long = early_end.has_split();
    in_doubt = true;
  }
  // Even an analysis that has ended well may have left out what it was refused.
  if (too_long || watchdog.fired()) return StopBeforeComputing();
  if (in_doubt && (IsBadInput(status) || absl::IsResourceExhausted(status) ||
                   absl::IsFailedPrecondition(status))) {
    return CannotTell("It failed on stand-ins, and may fail in the run: ", status.message());
  }
  if (!status.ok() || !rehearsal.stands_in()) return status;
  if (rehearsal.brief()) return StopBeforeComputing();
  outcome.set_precision(kStandIn);
  outcome.clear_keyed_rows();
  v1::Result& result = *outcome.mutable_result();
  for (v1::Output& output : *result.mutable_outputs()) MarkAsStandIn(*output.mutable_data());
  result.set_finding("This is a stand-in from the check of a study. Its numbers mean nothing.");
  result.mutable_notes()->Assign(rehearsal.omissions().begin(), rehearsal.omissions().end());
  return status;
}

}  // namespace likeness
