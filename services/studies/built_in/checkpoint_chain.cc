#include "services/studies/built_in/checkpoint_chain.h"

#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "common/data/checkpoint_name.h"
#include "common/data/digest.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "common/jobs/analysis.h"
#include "common/models/mapper_record.h"
#include "services/studies/built_in/face_steps.h"
#include "services/studies/built_in/layer_steps.h"

namespace likeness::studies {
namespace {

// Each time that a study wakes, it goes through all of its earlier steps.
constexpr int kMostStages = 2000;

absl::StatusOr<int> StepsOf(v1::FitMapperRequest fit) {
  fit.mutable_features();
  fit.mutable_latents();
  RETURN_IF_ERROR(ApplyFieldRules(fit));
  return fit.steps();
}

int StageLength(int steps, std::optional<int> every) {
  return every.value_or(std::max(1000, steps / 100));
}

absl::StatusOr<v1::MapperRecord> RecordIn(const v1::Result& stage, Context& context) {
  v1::Input mapper;
  *mapper.mutable_value() = stage.outputs(0).data();
  return ReadMapperRecord(mapper, context);
}

// The result of a stage that takes no step from the stored checkpoint. Unset if there is none, or
// if it does not lie on the way from `start`.
absl::StatusOr<std::optional<v1::Result>> Resumed(v1::FitMapperRequest fit, const v1::Result& start,
                                                  const std::string& checkpoint, Context& context) {
  ASSIGN_OR_RETURN(const v1::MapperRecord fresh, RecordIn(start, context));
  fit.MergeFrom(fresh.options());  // Or the checkpoint's would stand in for the defaults.
  fit.mutable_resume()->set_name(checkpoint);
  const absl::Status found = context.subjobs().Find(checkpoint, v1::CONTENT_MODEL);
  absl::StatusOr<v1::Result> stage = found.ok() ? RunStep(fit, "resume", context) : found;
  if (IsBadInput(stage.status())) return std::nullopt;
  RETURN_IF_ERROR(stage.status());
  ASSIGN_OR_RETURN(const v1::MapperRecord record, RecordIn(*stage, context));
  // `faces-fit` also goes on under other `steps`. The checkpoint then comes back changed.
  const bool same = absl::StrContains(stage->provenance().request(),
                                      FindOutput(*stage, kCheckpointOutput)->digest()) &&
                    record.features().SerializeAsString() == fresh.features().SerializeAsString() &&
                    record.generator().SerializeAsString() == fresh.generator().SerializeAsString();
  return same ? std::optional(*std::move(stage)) : std::nullopt;
}

absl::Status WithLastCheckpoint(const absl::Status& status, int step, std::string_view name) {
  if (absl::IsAborted(status) || absl::IsCancelled(status)) return status;
  return Within(absl::StrCat("The last good checkpoint, from step ", step, ", is stored as ",
                             Quoted(name), ", and can be used as a mapper. After it"),
                status);
}

}  // namespace

absl::Status CheckStages(v1::FitMapperRequest fit, std::optional<int> every) {
  ASSIGN_OR_RETURN(const int steps, StepsOf(std::move(fit)));
  const int least = (steps + kMostStages - 1) / kMostStages;
  if (StageLength(steps, every) >= least) return absl::OkStatus();
  return AtField("checkpoint_every",
                 BadInput("checkpoint_every must be at least ", least, ", since a training has ",
                          "at most ", Counted(kMostStages, "checkpoint"), "."));
}

absl::StatusOr<v1::Result> FitInStages(v1::FitMapperRequest fit, std::string_view name,
                                       std::optional<int> every, Context& context) {
  ASSIGN_OR_RETURN(const int steps, StepsOf(fit));
  const int length = StageLength(steps, every);
  const std::string checkpoint = CheckpointName(
      name.empty() ? "mapper-" + DigestOf(fit.SerializeAsString()).substr(0, 8) : name);

  fit.set_until_step(0);
  ASSIGN_OR_RETURN(const v1::Result start, RunStep(fit, "start", context));
  ASSIGN_OR_RETURN(std::optional<v1::Result> stage,
                   Resumed(fit, start, "models/" + checkpoint, context));
  fit.set_name(checkpoint);
  int step = 0;
  if (stage) {
    ASSIGN_OR_RETURN(const v1::MapperRecord record, RecordIn(*stage, context));
    step = record.step();
  } else {
    ASSIGN_OR_RETURN(stage, RunStep(fit, "start", context));  // It only gets the name.
  }
  // A record that cannot be read has made way for the next stage's.
  while (step < steps && !RecordIn(*stage, context).value_or(v1::MapperRecord()).finished()) {
    *fit.mutable_resume() = InputFrom(*FindOutput(*stage, kCheckpointOutput), kCheckpointOutput);
    fit.set_until_step(std::min<int64_t>(steps, (step / length + int64_t{1}) * length));
    absl::StatusOr<v1::Result> next =
        RunStep(fit, absl::StrCat("to step ", fit.until_step(), " of ", steps), context);
    if (!next.ok()) return WithLastCheckpoint(next.status(), step, checkpoint);
    stage = *std::move(next);
    step = fit.until_step();
  }
  if (std::ranges::all_of(stage->outputs(), &v1::Output::has_data)) return *std::move(stage);
  // Of a stage, only the checkpoint is safe from a collection. It gives the rest again.
  fit.clear_name();
  *fit.mutable_resume() = InputFrom(*FindOutput(*stage, kCheckpointOutput), kCheckpointOutput);
  fit.set_until_step(0);
  return RunStep(fit, "end", context);
}

}  // namespace likeness::studies
