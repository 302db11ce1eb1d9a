#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "common/errors/option.h"
#include "common/models/mapper_record.h"
#include "common/rdm_options/checks.h"
#include "likeness/v1/synthesis.pb.h"
#include "services/studies/built_in/face_steps.h"
#include "services/studies/built_in/generation.h"
#include "services/studies/built_in/layer_steps.h"
#include "services/studies/built_in/recorded_networks.h"

namespace likeness::studies {
namespace {

using Request = v1::GenerateFacesRequest;

absl::Status CheckSources(const Request& request) {
  const int mapped = request.has_stimuli() + request.has_features();
  if (mapped + request.has_latents() + request.has_samples() != 1) {
    return BadInput("Give one thing to draw faces from: photos or ", Option("features"), " with ",
                    Option("mapper"), ", or ", Option("latents"), " or ", Option("samples"),
                    " with ", Option("generator"), ".");
  }
  if (!request.has_stimuli()) {
    RETURN_IF_ERROR(RefuseFields(request, {"model", "layer", "no_face", "several_faces"},
                                 "has no effect without photos."));
  }
  if (!request.has_latents()) {
    RETURN_IF_ERROR(RefuseFields(request, {"space", "other_generator"}, "is for latents."));
  }
  if (mapped > 0) {
    if (request.has_mapper()) return absl::OkStatus();
    return AtField("mapper", BadInput("mapper is required with photos or features. "
                                      "`likeness faces train` makes one."));
  }
  RETURN_IF_ERROR(RefuseFields(request,
                               {"mapper", "group_by", "morph", "frames", "temperature",
                                "identity_column", "features_model", "features_layer"},
                               "is for photos or features, and not for latents or samples."));
  if (request.has_generator()) return absl::OkStatus();
  return AtField("generator", BadInput("generator is required with latents or samples."));
}

absl::Status SetMorph(const Request& request, v1::MapFeaturesRequest& map) {
  if (request.morph().empty()) return RefuseFields(request, {"frames"}, "is for a morph.");
  std::vector<std::string> ends = ToVector(request.morph());
  if (ends.size() == 1) ends = absl::StrSplit(request.morph(0), ',');
  if (ends.size() != 2 || ends[0].empty() || ends[1].empty()) {
    return AtField("morph", BadInput("morph takes two ids, as A,B. If one has a comma, give the "
                                     "option twice, once for each."));
  }
  map.set_morph_from(ends[0]);
  map.set_morph_to(ends[1]);
  return absl::OkStatus();
}

// Gives the latents, and fills in the generator that they are for.
absl::StatusOr<v1::Output> Map(const Request& request, FaceSteps& steps, v1::Input& generator,
                               Context& context) {
  ASSIGN_OR_RETURN(const v1::MapperRecord record, ReadMapperRecord(request.mapper(), context));
  v1::MapFeaturesRequest map;
  RETURN_IF_ERROR(CopyOptions(request, map));
  RETURN_IF_ERROR(SetMorph(request, map));
  RETURN_IF_ERROR(CheckOptions(map));
  *map.mutable_mapper() = request.mapper();
  ASSIGN_OR_RETURN(generator, RecordedGenerator(record, request.generator(), context));
  if (request.has_features()) {
    *map.mutable_features() = request.features();
    return steps.Run(map, "map");
  }
  if (!request.group_by().empty()) {
    RETURN_IF_ERROR(AttributeNamed(request.stimuli().value().stimulus_set().attributes(),
                                   request.group_by(), request.stimuli().label(), "group_by")
                        .status());
  }
  ASSIGN_OR_RETURN(v1::EmbedRequest embed,
                   RecordedEmbedding(record, request.model(), request.layer(), context));
  embed.set_no_face(request.no_face());
  embed.set_several_faces(request.several_faces());
  ASSIGN_OR_RETURN(const v1::Output features, steps.Embed(embed, request.stimuli()));
  *map.mutable_features() = InputFrom(features, request.stimuli().label());
  return steps.Run(map, "map");
}

}  // namespace

absl::StatusOr<v1::Result> GenerateFaces(const Request& request, Context& context) {
  RETURN_IF_ERROR(CheckSources(request));
  v1::SynthesiseFacesRequest synthesise;
  RETURN_IF_ERROR(CopyOptions(request, synthesise));
  RETURN_IF_ERROR(CheckOptions(synthesise));
  *synthesise.mutable_generator() = request.generator();
  *synthesise.mutable_latents() = request.latents();

  v1::Result result;
  FaceSteps steps(context, result);
  v1::Output& images = *result.add_outputs();
  if (!request.has_latents()) {
    v1::Output& latents = *result.add_outputs();
    ASSIGN_OR_RETURN(latents,
                     request.has_samples()
                         ? steps.Sample(request.generator(), request.samples(), request.seed())
                         : Map(request, steps, *synthesise.mutable_generator(), context));
    *synthesise.mutable_latents() = InputFrom(latents, "latents");
    latents.set_name("latents");
    latents.set_title("Their latents, before any truncation");
  }
  ASSIGN_OR_RETURN(images, steps.Run(synthesise, "synthesise"));
  images.set_title("Generated images");
  v1::ContactSheet& sheet = *images.mutable_figure()->mutable_contact_sheet();
  sheet.set_row_title("Generated");
  sheet.set_caption("Synthetic images, drawn by the generator.");
  if (request.has_stimuli() && request.morph().empty()) {
    v1::Output& originals = *result.add_outputs();
    originals.set_name("originals");
    originals.set_title("Originals");
    ASSIGN_OR_RETURN(
        *originals.mutable_data()->mutable_stimulus_set(),
        OriginalsOf(images.data().stimulus_set(), request.stimuli(), request.group_by()));
    sheet.set_originals_output(originals.name());
    sheet.set_caption(request.group_by().empty()
                          ? "Each photo, above the synthetic image that its features gave."
                          : "Each group's first photo, above the synthetic image from the mean "
                            "latent of all its photos.");
  }
  if (request.has_mapper()) RETURN_IF_ERROR(steps.AddSheet(images));
  return result;
}

}  // namespace likeness::studies
