#include <ATen/ops/cat.h>

#include <algorithm>
#include <cmath>

#include "common/data/table.h"
#include "common/errors/option.h"
#include "common/jobs/rehearsal.h"
#include "common/ops/ops.h"
#include "common/rdm_options/checks.h"
#include "services/faces/mapper/fit_report.h"
#include "services/faces/mapper/inputs.h"
#include "services/faces/mapper/jobs.h"

namespace likeness::faces {
namespace {

// In nats for each direction. A flow that is learning stays within about 1 of where it started.
constexpr double kMostLoss = 50;

absl::Status CheckNotDiverged(const at::Tensor& gains, const Checkpoint& checkpoint) {
  const v1::MapperRecord& record = checkpoint.mapper.record;
  const double least = -kMostLoss * record.options().directions();
  if (std::isfinite(gains.sum().item<float>()) &&
      gains[kTrainingFaces].min().item<float>() > least) {
    return absl::OkStatus();
  }
  return AtField("learning_rate",
                 BadInput("Training diverged by step ", record.step(),
                          ": the loss is huge or no longer finite. Nothing was stored, so any "
                          "earlier checkpoint is as it was. Begin again with a ",
                          Option("learning_rate"), " well below ",
                          FormatNumber(record.options().learning_rate()), "."));
}

// Whether the held-out likelihood ends the training at this check, if the last flow to improve did
// so at `best`.
bool IsStale(int64_t check, int64_t best, const v1::FitMapperRequest& options) {
  // Much of the gain comes only when the rate has fallen.
  const int64_t latest = std::max<int64_t>(best, options.decay_step() / options.check_every());
  return options.stale_checks() > 0 && check - latest >= options.stale_checks();
}

// Adds the gains at this step to the checkpoint, and keeps the weights of each flow that is at its
// best.
void RecordCheck(const at::Tensor& gains, Checkpoint& checkpoint) {
  Mapper& mapper = checkpoint.mapper;
  mapper.record.add_checked_steps(mapper.record.step());
  checkpoint.gains = at::cat({checkpoint.gains, gains.unsqueeze(0)});
  if (KeepsLast(mapper.record.options())) return;
  if (!IsStale(checkpoint.gains.size(0) - 2, /*best=*/0, mapper.record.options())) {
    for (size_t matrix = 0; matrix < mapper.weights.size(); ++matrix) {
      checkpoint.unchosen[matrix].copy_(checkpoint.state.weights[matrix]);
    }
  }
  const at::Tensor best = BestChecks(checkpoint);
  for (int64_t flow = 0; flow < best.size(0); ++flow) {
    if (best[flow].item<int64_t>() + 1 < checkpoint.gains.size(0)) continue;
    for (size_t matrix = 0; matrix < mapper.weights.size(); ++matrix) {
      mapper.weights[matrix][flow].copy_(checkpoint.state.weights[matrix][flow]);
    }
  }
}

bool IsFinished(const Checkpoint& checkpoint) {
  const v1::FitMapperRequest& options = checkpoint.mapper.record.options();
  if (checkpoint.mapper.record.step() == options.steps()) return true;
  return !KeepsLast(options) && IsStale(checkpoint.gains.size(0) - 1,
                                        BestChecks(checkpoint).max().item<int64_t>(), options);
}

absl::Status Train(const WhitenedPairs& pairs, int64_t until_step, Checkpoint& checkpoint,
                   Context& context) {
  v1::MapperRecord& record = checkpoint.mapper.record;
  const v1::FitMapperRequest& options = record.options();
  if (record.checked_steps().empty()) {
    RecordCheck(checkpoint.gains.new_zeros({2, ShapeOf(record).flows}), checkpoint);
  }
  context.Mirror({"Training the flows", record.step(), options.steps()});
  while (record.step() < until_step && !IsFinished(checkpoint)) {
    const int64_t next_check = std::min<int64_t>(
        (record.step() / options.check_every() + int64_t{1}) * options.check_every(),
        options.steps());
    const ItemRange steps{record.step(), std::min(next_check, until_step)};
    RETURN_IF_ERROR(TrainFlows(ShapeOf(record), pairs.set, RecipeOf(options), steps,
                               checkpoint.state, context));
    record.set_step(steps.end);
    ASSIGN_OR_RETURN(const at::Tensor gains, MeasureGains(pairs, checkpoint, context));
    RETURN_IF_ERROR(CheckNotDiverged(gains, checkpoint));
    if (steps.end == next_check) RecordCheck(gains, checkpoint);
  }
  record.set_finished(IsFinished(checkpoint));
  return absl::OkStatus();
}

absl::StatusOr<v1::Result> Fit(const v1::FitMapperRequest& request, Context& context) {
  KeepWorkOnThisThread();
  ASSIGN_OR_RETURN(const Pairs pairs, ReadPairs(request, context));
  if (Rehearsal* rehearsal = Rehearsal::Of(context)) {
    rehearsal->StandIn();
    v1::Result result;
    ASSIGN_OR_RETURN(*result.add_outputs()->mutable_data()->mutable_model(),
                     OutlineMapper(request, pairs, context));
    return result;
  }
  ASSIGN_OR_RETURN(Checkpoint checkpoint, OpenCheckpoint(request, pairs, context));
  ASSIGN_OR_RETURN(const WhitenedPairs whitened, WhitenedPairs::Of(pairs, checkpoint, context));
  RETURN_IF_ERROR(Train(whitened, request.has_until_step() ? request.until_step() : request.steps(),
                        checkpoint, context));
  std::optional<Assessment> assessment;
  if (pairs.held_out() > 0) {
    ASSIGN_OR_RETURN(assessment, Assess(pairs, whitened, checkpoint, context));
    checkpoint.mapper.record.set_informative(assessment->informative());
  }

  context.BeginStage("Storing the mapper", 0);
  v1::Result result;
  v1::Output& main = *result.add_outputs();
  main.set_title("The mapper");
  ASSIGN_OR_RETURN(*main.mutable_data()->mutable_model(), StoreMapper(checkpoint.mapper, context));
  v1::Output& resumable = *result.add_outputs();
  resumable.set_name("checkpoint");
  resumable.set_title("The mapper, with the state of its training");
  ASSIGN_OR_RETURN(*resumable.mutable_data()->mutable_model(),
                   StoreCheckpoint(checkpoint, main.data().model(), context));
  ReportFit({pairs, whitened, checkpoint, assessment}, result);
  return result;
}

}  // namespace

absl::StatusOr<v1::Result> FitMapper(const v1::FitMapperRequest& request, Context& context) {
  Columns attributes = StimuliIn(request.features()).attributes();
  attributes.MergeFrom(StimuliIn(request.latents()).attributes());
  v1::FitMapperRequest settled = request;
  ASSIGN_OR_RETURN(*settled.mutable_identity_column(),
                   IdentityColumn(attributes, request.identity_column(), request.features().label(),
                                  "identity_column"));
  ASSIGN_OR_RETURN(v1::Result result, Fit(settled, context));
  if (request.identity_column().empty() && !settled.identity_column().empty()) {
    result.add_notes(TakenForPeople(settled.identity_column(), "identity_column"));
  }
  return result;
}

}  // namespace likeness::faces
