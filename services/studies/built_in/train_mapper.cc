#include <numeric>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "common/compute/random.h"
#include "common/data/checkpoint_name.h"
#include "common/data/columns.h"
#include "common/errors/option.h"
#include "common/errors/wording.h"
#include "common/jobs/rehearsal.h"
#include "common/rdm_options/checks.h"
#include "services/studies/built_in/checkpoint_chain.h"
#include "services/studies/built_in/face_steps.h"
#include "services/studies/built_in/generation.h"
#include "services/studies/built_in/layer_steps.h"
#include "services/studies/built_in/training_pairs.h"

namespace likeness::studies {
namespace {

using Request = v1::TrainMapperRequest;

// Empty if single faces are held out.
absl::StatusOr<std::string> IdentitiesOf(const Request& request) {
  Columns attributes = request.stimuli().value().stimulus_set().attributes();
  for (const v1::Input* input : {&request.features(), &request.latents()}) {
    const auto& dimensions = input->value().array().dimensions();
    if (!dimensions.empty()) attributes.MergeFrom(dimensions[0].attributes());
  }
  return IdentityColumn(attributes, request.identity_column(), "the training faces",
                        "identity_column");
}

// Gives each latent the id and the attributes of another face.
absl::Status Shuffle(int64_t seed, v1::Array& latents) {
  v1::Dimension& faces = *latents.mutable_dimensions(0);
  if (faces.labels().empty()) {
    return AtField("shuffled", BadInput("shuffled needs latents that have ids. Import them with ",
                                        Option("stimuli"), "."));
  }
  std::vector<int> order(faces.size());
  std::iota(order.begin(), order.end(), 0);
  RandomStream(seed, RandomPurpose::kLabelPermutation, 0).Shuffle(std::span(order));
  const auto ids = faces.labels();
  for (int i = 0; i < ids.size(); ++i) faces.set_labels(i, ids[order[i]]);
  *faces.mutable_attributes() = SelectRows(faces.attributes(), order);
  return absl::OkStatus();
}

// Making the pairs can take hours, after which it would be late to find that the fit does not have
// the memory, or that the detector is missing.
absl::Status RehearseFirst(Request request, Context& context) {
  MarkRequest(Rehearsing::kFully, request);
  const absl::Status status = RunStep(request, "check", context).status();
  const bool of_memory =
      absl::IsResourceExhausted(status) && absl::StrContains(status.message(), "of memory");
  return IsBadInput(status) || of_memory || absl::IsAborted(status) ? status : context.KeepGoing();
}

}  // namespace

absl::StatusOr<v1::Result> TrainMapper(const Request& request, Context& context) {
  RETURN_IF_ERROR(CheckSourcesOfPairs(request));
  v1::EmbedRequest embed;
  RETURN_IF_ERROR(CopyOptions(request, embed));
  RETURN_IF_ERROR(CheckOptions(embed));
  *embed.mutable_model() = request.model();
  if (!request.layer().empty()) embed.add_layers(request.layer());
  if (!request.untrained()) embed.clear_seed();  // Another seed can then reuse the features.
  if (request.align() == v1::ALIGNMENT_UNSPECIFIED) {
    embed.clear_no_face();
    embed.clear_several_faces();
  }
  v1::FitMapperRequest fit;
  RETURN_IF_ERROR(CopyOptions(request, fit));
  ASSIGN_OR_RETURN(const std::string identities, IdentitiesOf(request));
  fit.set_identity_column(identities.empty() ? "none" : identities);
  const auto every =
      request.has_checkpoint_every() ? std::optional(request.checkpoint_every()) : std::nullopt;
  RETURN_IF_ERROR(CheckStages(fit, every));
  const bool is_real = Rehearsal::Of(context) == nullptr;
  if (is_real && !(request.has_features() && request.has_latents())) {
    RETURN_IF_ERROR(RehearseFirst(request, context));
  }

  v1::Result result;
  FaceSteps steps(context, result);
  if (request.identity_column().empty() && !identities.empty()) {
    steps.Note(TakenForPeople(identities, "identity_column"));
  }
  RETURN_IF_ERROR(MakePairs(request, std::move(embed), steps, fit));
  if (request.shuffled()) {
    RETURN_IF_ERROR(
        Shuffle(request.seed(), *fit.mutable_latents()->mutable_value()->mutable_array()));
    steps.Say("As a control, the latents were paired with the features at random.");
    steps.Note("This mapper learned from shuffled pairs. It is a control, and should not work.");
  }
  ASSIGN_OR_RETURN(const v1::Result fitted, is_real
                                                ? FitInStages(fit, request.name(), every, context)
                                                : RunStep(fit, "fit", context));
  steps.Gather(fitted);
  result.set_finding(fitted.finding());
  for (const v1::Output& output : fitted.outputs()) {
    if (output.name() == kCheckpointOutput) continue;
    v1::Output& own = *result.add_outputs() = output;
    own.clear_item();
  }
  return result;
}

}  // namespace likeness::studies
