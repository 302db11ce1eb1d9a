#include <numeric>

#include "absl/strings/str_format.h"
#include "common/data/array.h"
#include "common/data/label_at.h"
#include "common/data/table_builder.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "common/models/mapper_record.h"
#include "common/ops/ops.h"
#include "services/faces/mapper/inputs.h"
#include "services/faces/mapper/jobs.h"
#include "services/faces/mapper/mapper.h"
#include "services/faces/mapper/origins.h"
#include "services/faces/mapper/overlap.h"

namespace likeness::faces {
namespace {

void AddTable(const v1::Dimension& stimuli, const at::Tensor& likelihoods, v1::Result& result) {
  std::vector<int> faces(stimuli.size());
  std::iota(faces.begin(), faces.end(), 0);
  TableBuilder<int> table(result, "", "The likelihood of each latent", faces);
  table.Texts("stimulus", "Its id.", [&](int face) { return LabelAt(stimuli, face); });
  table.Numbers("log_likelihood", "The log density of its latent, given its features, in nats.",
                [&](int face) { return likelihoods.const_data_ptr<double>()[face]; });
  table.listing().set_details(true);
}

}  // namespace

absl::StatusOr<v1::Result> ScoreLatents(const v1::ScoreLatentsRequest& request, Context& context) {
  KeepWorkOnThisThread();
  v1::Result result;
  ASSIGN_OR_RETURN(const v1::MapperRecord record, ReadMapperRecord(request.mapper(), context));
  RETURN_IF_ERROR(CheckFeaturesFor(record, request.features(),
                                   {request.features_model(), request.features_layer()}, result));
  ASSIGN_OR_RETURN(const StimulusJoin join,
                   JoinPairs(request.features(), request.latents(), request.common_stimuli()));
  RETURN_IF_ERROR(CheckLatentsFor(record, request.latents()));
  RETURN_IF_ERROR(CheckRowCount(join.size(), "latents"));
  for (const std::string& note : join.notes) result.add_notes(note);
  RETURN_IF_ERROR(NoteOverlap(record, request.features(), join.places[0], "", "", result));
  RETURN_IF_ERROR(
      context.RequireMemory(BytesToApply(record, join.size()), "Scoring these latents"));

  context.BeginStage("Scoring the latents", 0);
  ASSIGN_OR_RETURN(const Mapper mapper, LoadMapper(request.mapper(), record, context));
  ASSIGN_OR_RETURN(const at::Tensor features,
                   ReadStimuli(request.features(), join.places[0], context));
  ASSIGN_OR_RETURN(const int64_t strangers, CountStrangers(mapper.space, features, context));
  NoteStrangers(strangers, result);
  ASSIGN_OR_RETURN(const at::Tensor latents,
                   ReadStimuli(request.latents(), join.places[1], context));
  ASSIGN_OR_RETURN(const Conditions conditions, mapper.Condition(features, context));
  ASSIGN_OR_RETURN(
      const at::Tensor points,
      mapper.Whiten(latents.view({join.size(), -1, record.latent_units()}), conditions, context));
  const at::Tensor flowing = points.narrow(2, 0, record.options().directions());
  ASSIGN_OR_RETURN(const Flowed flowed,
                   RunFlows(mapper.weights, flowing, conditions.seen, context));
  const at::Tensor likelihoods =
      GaussianLogDensity(points, mapper.gaussians.deviation, /*jitter=*/0).add(flowed.gain).sum(0);
  flowing.copy_(flowed.z);
  if (!likelihoods.isfinite().all().item<bool>()) {
    return AtField("latents", BadInput(Quoted(request.latents().label()),
                                       " lie too far from the mapper's own latents to be scored. "
                                       "Are they its generator's?"));
  }

  const v1::Dimension stimuli = MakeDimension(kStimulusDimension, join.size(), join.ids);
  AddTable(stimuli, likelihoods, result);
  v1::Output& z = *result.add_outputs();
  z.set_name("z");
  z.set_title("The latents as standard normal points");
  ASSIGN_OR_RETURN(*z.mutable_data()->mutable_array(),
                   WriteLatentArray(points.transpose(0, 1), stimuli, record, {}, context));
  result.set_finding(absl::StrFormat("The mean log-likelihood of %s is %.1f nats.",
                                     Counted(join.size(), "latent"),
                                     likelihoods.mean().item<double>()));
  result.set_methods(absl::StrCat("Each latent's exact log density, given its features of ",
                                  NameOrigin(record.features()),
                                  ", was computed by conditional RealNVP flows, without jitter."));
  return result;
}

}  // namespace likeness::faces
