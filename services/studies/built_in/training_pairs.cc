#include "services/studies/built_in/training_pairs.h"

#include "common/errors/option.h"
#include "common/models/origin.h"
#include "likeness/v1/photos.pb.h"

namespace likeness::studies {
namespace {

using Request = v1::TrainMapperRequest;

constexpr int kUsualSamples = 10'000;

bool Inverts(const Request& request) { return request.has_stimuli() && !request.has_latents(); }

// The inversion leaves out the photos with no face, so their features have no latent to pair with.
bool Skips(const Request& request) {
  return Inverts(request) && !request.aligned() && request.no_face() == v1::NO_FACE_SKIP;
}

const v1::Input& GeneratorOf(const Request& request) {
  return request.has_generator() ? request.generator() : request.encoder();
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

bool MayBeZ(const v1::Array& latents) {
  return latents.dimensions_size() == 2 && OriginOf(latents).layer().empty();
}

// Latents without ids get the numbers that their images have.
void GiveIds(const v1::StimulusSet& drawn, v1::Input& latents) {
  v1::Dimension& faces = *latents.mutable_value()->mutable_array()->mutable_dimensions(0);
  if (faces.size() == drawn.ids_size()) *faces.mutable_labels() = drawn.ids();
}

}  // namespace

absl::Status CheckSourcesOfPairs(const Request& request) {
  if (request.has_features()) {
    RETURN_IF_ERROR(RefuseFields(
        request,
        {"model", "layer", "align", "face_size", "margin", "background", "size", "untrained"},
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

absl::Status MakePairs(const Request& request, v1::EmbedRequest embed, FaceSteps& steps,
                       v1::FitMapperRequest& fit) {
  int side = 0;
  if (!request.has_features()) {
    ASSIGN_OR_RETURN(side, steps.SideFor(embed));
  }
  if (request.has_latents()) {
    *fit.mutable_latents() = request.latents();
    if (request.has_generator()) *fit.mutable_generator() = request.generator();
    if (request.has_generator() && MayBeZ(request.latents().value().array())) {
      steps.Note(
          "The latents do not say whether they are Z or W, and were taken for W. If they "
          "are Z, this mapper will draw no faces: train it on their W.");
    }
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

}  // namespace likeness::studies
