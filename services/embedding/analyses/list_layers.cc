#include <algorithm>
#include <cmath>
#include <vector>

#include "common/data/table_builder.h"
#include "common/models/aliases.h"
#include "common/models/families.h"
#include "services/embedding/analyses/models.h"
#include "services/embedding/analyses/outlines.h"

namespace likeness::embedding {
namespace {

void AddLayers(const Outlines& outlines, v1::Result& result) {
  struct Row : Layer {
    Modality modality;
    bool is_default;
    double side;
  };
  std::vector<Row> rows;
  for (const auto& [modality, outline] : outlines) {
    const Preprocessing& steps = outline.preprocessing;
    const double side =
        std::max({steps.shorter_side, steps.stretched.width, steps.stretched.height});
    for (const Layer& layer : outline.layers) {
      rows.push_back({layer, modality, layer.name == outline.default_layer,
                      modality == Modality::kImages ? side : NAN});
    }
  }
  TableBuilder<Row> table(result, "", "Layers", rows);
  table.Texts("layer", "The layer's name, from the input onwards.", &Row::name);
  table.Texts("takes", "The stimuli that it is for.", [](const Row& row) {
    return row.modality == Modality::kImages ? "images" : "texts";
  });
  table.Numbers("units", "The length of a stimulus's features.", &Row::units);
  table.Texts("kept", "When an embedding keeps it without being asked.", [](const Row& row) {
    return row.is_default ? "by default" : row.in_all ? "with all" : "if named";
  });
  table.Texts("description", "What it is.", &Row::description);
  table.Numbers("image_size",
                "The side in pixels to which a square image is resized, before any crop.",
                &Row::side);
  table.listing();
}

}  // namespace

absl::StatusOr<v1::Result> ListLayers(const v1::ListLayersRequest& request, Context& context) {
  const v1::Model& model = request.model().value().model();
  const auto build = [&](Modality modality) {
    LoadOptions options{.modality = modality, .outline_only = true};
    if (!HasWeights(model)) options.untrained_seed = 0;
    return LoadNetwork(model, options, context);
  };
  const absl::StatusOr<Outlines> outlines = OutlinesOf(model, build, context);
  RETURN_IF_ERROR(AboutModel(request.model(), outlines.status()));
  v1::Result result;
  AddLayers(*outlines, result);
  result.set_methods(absl::StrCat("The layers are those of ", model.source(), "."));
  if (IsPixelModel(model)) {
    result.add_notes("The pixel model has three units for each pixel; these are for 224 × 224.");
    return result;
  }
  result.set_finding(outlines->empty() ? "MTCNN finds faces, and has no layers to embed."
                                       : Preparation(*outlines));
  if (const Alias* alias = FindAlias(model.source()); !HasWeights(model)) {
    result.add_notes(
        alias != nullptr && !alias->on_hub()
            ? HowToAdd(*alias)
            : "Its weights are not stored, so a head that only they show is left out.");
  }
  return result;
}

}  // namespace likeness::embedding
