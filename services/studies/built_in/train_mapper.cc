#include <numeric>
#include <optional>
#include <set>
#include <vector>

#include "common/compute/random.h"
#include "common/data/checkpoint_name.h"
#include "common/data/columns.h"
#include "common/errors/option.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "common/rdm_options/checks.h"
#include "likeness/v1/photos.pb.h"
#include "services/studies/built_in/checkpoint_chain.h"
#include "services/studies/built_in/face_steps.h"
#include "services/studies/built_in/generation.h"
#include "services/studies/built_in/layer_steps.h"

namespace likeness::studies {
namespace {

using Request = v1::TrainMapperRequest;

constexpr int kUsualSamples = 10'000;
// Two are held out.
constexpr size_t kFewestIdentities = 3;

bool Inverts(const Request& request) { return request.has_stimuli() && !request.has_latents(); }

// The inversion leaves out the photos with no face, so their features have no latent to pair with.
bool Skips(const Request& request) {
  return Inverts(request) && !request.aligned() && request.no_face() == v1::NO_FACE_SKIP;
}

const v1::Input& GeneratorOf(const Request& request) {
  return request.has_generator() ? request.generator() : request.encoder();
}

absl::Status CheckSources(const Request& request) {
  if (request.has_features()) {
    RETURN_IF_ERROR(RefuseFields(request,
                                 {"model", "layer", "align", "background", "size", "untrained"},
                                 "has no effect with features, which are used as they are."));
    if (!request.has_stimuli() && !request.has_latents()) {
      return AtField("features", BadInput("features need the photos that they came from, or ",
                                          Option("latents"), "."));
    }
    if (request.has_latents()) {
      RETURN_IF_ERROR(
          RefuseFields(request, {"stimuli"}, "has no use beside features and latents."));
    }
  } else if (!request.has_model()) {
    return AtField("model", BadInput("model is required: the network whose features the mapper "
                                     "will take. Or give ",
                                     Option("features"), "."));
  }
  if (!GeneratorOf(request).has_value() && (Inverts(request) || !request.has_latents() ||
                                            !(request.has_stimuli() || request.has_features()))) {
    return AtField("generator", BadInput("generator is required. Add a StyleGAN2 generator with "
                                         "`likeness models add`, and give its name."));
  }
  if (request.has_stimuli() || request.has_latents()) {
    RETURN_IF_ERROR(
        RefuseFields(request, {"samples"}, "is for a training without photos or latents."));
  }
  if (Inverts(request)) return absl::OkStatus();
  if (request.align() == v1::ALIGNMENT_UNSPECIFIED || !request.has_stimuli()) {
    RETURN_IF_ERROR(RefuseFields(request, {"no_face", "several_faces"},
                                 "has no effect, since no photos are aligned."));
  }
  return RefuseFields(request, {"encoder", "aligned", "inversion_steps"},
                      "has no effect, since no photos are inverted.");
}

// Empty if single faces are held out.
absl::StatusOr<std::string> IdentityColumn(const Request& request) {
  if (request.identity_column() == "none") return "";
  Columns attributes = request.stimuli().value().stimulus_set().attributes();
  for (const v1::Input* input : {&request.features(), &request.latents()}) {
    const auto& dimensions = input->value().array().dimensions();
    if (!dimensions.empty()) attributes.MergeFrom(dimensions[0].attributes());
  }
  const auto find = [&](std::string_view name) {
    return AttributeNamed(attributes, name, "the training faces", "identity_column");
  };
  if (!request.identity_column().empty()) {
    ASSIGN_OR_RETURN(const v1::Column* column, find(request.identity_column()));
    return column->name();
  }
  for (const char* name : {"identity", "subfolder"}) {
    const absl::StatusOr<const v1::Column*> column = find(name);
    if (!column.ok()) continue;
    const std::vector<std::string> values = TextsOf(**column);
    const size_t people = std::set(values.begin(), values.end()).size();
    if (people >= kFewestIdentities) return (*column)->name();
    return AtField(
        "identity_column",
        BadInput("The attribute ", Quoted((*column)->name()), " has ", Counted(people, "value"),
                 ", which is too few for it to name each ", "face's identity. Set ",
                 Option("identity_column"), " to the attribute that does, or to none."));
  }
  return "";
}

absl::StatusOr<v1::Output> Invert(const Request& request, FaceSteps& steps) {
  v1::InvertFacesRequest invert;
  *invert.mutable_stimuli() = request.stimuli();
  *invert.mutable_generator() = GeneratorOf(request);
  if (request.has_encoder()) *invert.mutable_encoder() = request.encoder();
  invert.set_aligned(request.aligned());
  if (request.has_inversion_steps()) invert.set_steps(request.inversion_steps());
  if (!request.aligned() || request.align() == v1::ALIGNMENT_UNSPECIFIED) {
    invert.set_no_face(request.no_face());
    invert.set_several_faces(request.several_faces());
  }
  invert.set_reconstructions(0);
  return steps.Run(invert, "invert");
}

// Latents without ids get the numbers that their images have.
void GiveIds(const v1::StimulusSet& drawn, v1::Input& latents) {
  v1::Dimension& faces = *latents.mutable_value()->mutable_array()->mutable_dimensions(0);
  if (faces.size() == drawn.ids_size()) *faces.mutable_labels() = drawn.ids();
}

// Fills in the features and the latents. With `shuffled`, the latents have their value.
absl::Status MakePairs(const Request& request, v1::EmbedRequest embed, FaceSteps& steps,
                       v1::FitMapperRequest& fit) {
  int side = 0;
  if (!request.has_features()) {
    ASSIGN_OR_RETURN(side, steps.SideFor(embed));
  }
  if (request.has_latents()) {
    *fit.mutable_latents() = request.latents();
    if (request.has_generator()) *fit.mutable_generator() = request.generator();
  } else {
    const int samples = request.has_samples() ? request.samples() : kUsualSamples;
    ASSIGN_OR_RETURN(const v1::Output latents,
                     Inverts(request) ? Invert(request, steps)
                                      : steps.Sample(request.generator(), samples, request.seed()));
    *fit.mutable_latents() = InputFrom(latents, "latents");
    if (request.shuffled()) *fit.mutable_latents()->mutable_value() = latents.data();
  }
  if (Skips(request)) fit.set_common_stimuli(true);
  if (request.has_features()) {
    *fit.mutable_features() = request.features();
    return absl::OkStatus();
  }
  v1::Input images = request.stimuli();
  if (!request.has_stimuli()) {
    ASSIGN_OR_RETURN(const v1::Output drawn,
                     steps.Synthesise(request.generator(), fit.latents(), side));
    images = InputFrom(drawn, "sampled faces");
    if (request.has_latents()) GiveIds(drawn.data().stimulus_set(), *fit.mutable_latents());
  }
  ASSIGN_OR_RETURN(const v1::Output features, request.has_stimuli() && !Skips(request)
                                                  ? steps.Embed(embed, images)
                                                  : steps.EmbedSynthetic(embed, images));
  *fit.mutable_features() = InputFrom(features, "features");
  return absl::OkStatus();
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

}  // namespace

absl::StatusOr<v1::Result> TrainMapper(const Request& request, Context& context) {
  RETURN_IF_ERROR(CheckSources(request));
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
  ASSIGN_OR_RETURN(*fit.mutable_identity_column(), IdentityColumn(request));
  const auto every =
      request.has_checkpoint_every() ? std::optional(request.checkpoint_every()) : std::nullopt;
  RETURN_IF_ERROR(CheckStages(fit, every));

  v1::Result result;
  FaceSteps steps(context, result);
  if (request.identity_column().empty() && !fit.identity_column().empty()) {
    steps.Note(absl::StrCat("Each value of ", Quoted(fit.identity_column()),
                            " was taken for one person. If it is not, set ",
                            Option("identity_column"), " to another attribute, or to none."));
  }
  RETURN_IF_ERROR(MakePairs(request, std::move(embed), steps, fit));
  if (request.shuffled()) {
    RETURN_IF_ERROR(
        Shuffle(request.seed(), *fit.mutable_latents()->mutable_value()->mutable_array()));
    steps.Say("As a control, the latents were paired with the features at random.");
    steps.Note("This mapper learned from shuffled pairs. It is a control, and should not work.");
  }
  ASSIGN_OR_RETURN(const v1::Result fitted, FitInStages(fit, request.name(), every, context));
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
