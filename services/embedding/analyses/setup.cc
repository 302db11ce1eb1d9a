#include "services/embedding/analyses/setup.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "common/errors/wording.h"
#include "common/models/awaited_weights.h"
#include "services/embedding/serving/stand_ins.h"

namespace likeness::embedding {

absl::StatusOr<Setup> SetUpNetwork(const v1::EmbedRequest& request, Modality modality,
                                   ModelCache& models, Context& context) {
  if (request.has_size()) {
    return AtField("size", BadInput("The option `size` is for the pixel model. A network takes "
                                    "the size that its own files state."));
  }
  const v1::Model& model = request.model().value().model();
  const std::string& name = model.source().empty() ? request.model().label() : model.source();
  LoadOptions options{modality};
  if (request.untrained()) options.untrained_seed = request.seed();
  Rehearsal* const rehearsal = Rehearsal::Of(context);
  auto network = rehearsal ? LoadOutline(model, options, *rehearsal, context)
                           : models.Get(model, options, context);
  RETURN_IF_ERROR(AtField("model", Within("Model " + Quoted(name), network.status())));
  const std::string weights = request.untrained()
                                  ? absl::StrCat(", untrained, with seed ", request.seed())
                              : model.revision().empty() ? ""
                                                         : ", revision " + model.revision();
  const Network::Outline& outline = (*network)->outline();
  return Setup{*network, absl::StrCat(name, " (", outline.architecture, weights, ") in float32",
                                      outline.device.empty() ? "" : " on ", outline.device)};
}

absl::StatusOr<std::vector<Layer>> ChooseLayers(const v1::EmbedRequest& request,
                                                const Network::Outline& outline) {
  std::set<std::string> wanted(request.layers().begin(), request.layers().end());
  if (wanted.empty()) wanted.insert(outline.default_layer);
  const bool all = wanted.erase("all") > 0;
  std::vector<Layer> layers;
  std::vector<std::string> names;
  for (const Layer& layer : outline.layers) {
    names.push_back(layer.name);
    if (wanted.erase(layer.name) > 0 || (all && layer.in_all)) layers.push_back(layer);
  }
  if (wanted.empty()) return layers;
  const std::string& unknown = *wanted.begin();
  const auto is_optional = [&](auto& name) {
    return name == outline.head_layer || name == "pooler";
  };
  if (std::ranges::all_of(wanted, is_optional) && !request.untrained() &&
      AwaitsWeights(request.model().value().model())) {
    return CannotTell("Only the weights show whether there is a layer ", Quoted(unknown), ".");
  }
  return AtField("layers", BadInput("This ", outline.architecture, " has no layer ",
                                    Quoted(unknown), ".", DidYouMean(unknown, names),
                                    " Give \"all\", or any of: ", absl::StrJoin(names, ", "), "."));
}

}  // namespace likeness::embedding
