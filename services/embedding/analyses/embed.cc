#include "services/embedding/analyses/embed.h"

#include <optional>
#include <utility>

#include "absl/strings/str_join.h"
#include "common/api/commands.h"
#include "common/models/aliases.h"
#include "common/models/origin.h"
#include "services/embedding/analyses/setup.h"
#include "services/embedding/serving/extract.h"

namespace likeness::embedding {
namespace {

// Images, unless the stimuli have none, the request speaks of texts, or the model takes only texts.
absl::StatusOr<Setup> SetUp(const v1::EmbedRequest& request, ModelCache& models, Context& context) {
  const bool asks_for_texts = !request.text_column().empty() || !request.prefix().empty();
  const bool has_images = !request.stimuli().value().stimulus_set().images().empty();
  const v1::Model& model = request.model().value().model();
  if (model.source() == "pixels" && model.files().empty()) {
    if (!asks_for_texts) return SetUpImages(request, models, context);
    return AtField("model", BadInput("The pixel model takes images, and not texts."));
  }
  if (has_images && !asks_for_texts) {
    absl::StatusOr<Setup> setup = SetUpImages(request, models, context);
    if (!setup.status().message().ends_with(kTakesOnlyTexts)) return setup;
  }
  if (request.align() != v1::ALIGNMENT_UNSPECIFIED) {
    return AtField("align", BadInput("The option `align` is for images, and not for texts."));
  }
  return SetUpTexts(request, models, context);
}

// Without its layer.
v1::Origin OriginFor(const v1::EmbedRequest& request, const Network::Outline& outline) {
  v1::Origin origin = MakeOrigin(
      request.model(), "", request.untrained() ? std::optional(request.seed()) : std::nullopt);
  const auto add = [&](std::string_view field, const std::string& value) {
    if (value != RuleOf(*request.GetDescriptor()->FindFieldByName(field)).default_value()) {
      origin.add_options(absl::StrCat(field, "=", value));
    }
  };
  if (outline.reading.tokenize != nullptr) {
    origin.add_options("input=texts");
    add("prefix", PrefixOf(request));
    return origin;
  }
  add("background", request.background());
  if (request.align() != v1::ALIGNMENT_UNSPECIFIED) {
    add("align", Spelling(request.align()));
    add("face_size", absl::StrCat(request.face_size()));
    add("margin", absl::StrCat(request.margin()));
  }
  // The pixel model's size may have come from the images.
  if (const v1::Model& model = request.model().value().model();
      model.source() == kPixelModel && model.files().empty()) {
    const Size size = outline.preprocessing.crop;
    add("size", size.width == size.height ? absl::StrCat(size.width)
                                          : absl::StrCat(size.width, "x", size.height));
  }
  return origin;
}

}  // namespace

absl::StatusOr<v1::Result> Embed(const v1::EmbedRequest& request, ModelCache& models,
                                 Context& context) {
  ASSIGN_OR_RETURN(const Setup setup, SetUp(request, models, context));
  ASSIGN_OR_RETURN(const std::vector<Layer> layers,
                   ChooseLayers(request, setup.network->outline()));
  ASSIGN_OR_RETURN(auto arrays, ExtractFeatures(*setup.network, layers, *setup.stimuli, context,
                                                RecipeOf(request)));

  v1::Origin origin = OriginFor(request, setup.network->outline());
  v1::Result result;
  for (size_t i = 0; i < layers.size(); ++i) {
    v1::Output& output = *result.add_outputs();
    if (layers.size() > 1) output.set_name(layers[i].name);
    output.set_title("Features at layer " + layers[i].name);
    origin.set_layer(layers[i].name);
    *arrays[i].mutable_dimensions(1)->mutable_origin() = origin;
    *output.mutable_data()->mutable_array() = std::move(arrays[i]);
  }
  const auto describe = [](std::string* text, const Layer& layer) {
    absl::StrAppend(text, layer.name, " (", layer.description, "; ", layer.units, " units)");
  };
  result.set_methods(absl::StrCat("Features were taken from ", setup.model, ", at ",
                                  layers.size() == 1 ? "layer " : "layers ",
                                  absl::StrJoin(layers, ", ", describe), "."));
  setup.report(result);
  return result;
}

}  // namespace likeness::embedding
