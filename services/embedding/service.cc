#include "services/embedding/service.h"

#include <memory>

#include "common/ops/device.h"
#include "services/embedding/analyses/captions.h"
#include "services/embedding/analyses/embed.h"
#include "services/embedding/analyses/faces.h"
#include "services/embedding/analyses/familiarity.h"
#include "services/embedding/analyses/models.h"
#include "services/embedding/analyses/scramble.h"
#include "services/embedding/analyses/thumbnails.h"
#include "services/embedding/training/fine_tune.h"

namespace likeness::embedding {

Service MakeService() {
  const auto models = std::make_shared<ModelCache>();
  const auto embed = [models](const v1::EmbedRequest& request, Context& context) {
    return Embed(request, *models, context);
  };
  const auto fine_tune = [models](const v1::FineTuneRequest& request, Context& context) {
    return FineTune(request, *models, context);
  };
  const auto captions = [models](const v1::ChooseCaptionsRequest& request, Context& context) {
    return ChooseCaptions(request, *models, context);
  };
  const auto screen = [models](const v1::ScreenFamiliarityRequest& request, Context& context) {
    return ScreenFamiliarity(request, *models, context);
  };
  const auto pull = [models](const v1::PullModelRequest& request, Context& context) {
    return PullModel(request, *models, context);
  };
  const auto add = [models](const v1::AddModelRequest& request, Context& context) {
    return AddModel(request, *models, context);
  };
  const auto warm_up = [models](const v1::Model& model, Context& context) {
    return model.files().empty() ? absl::OkStatus() : models->Keep(model, context);
  };
  // With a second slot, one long job of another kind holds up no embedding.
  return {.analyses = {Batched(MakeAnalysis<v1::EmbedRequest>("float32", embed)),
                       MakeAnalysis<v1::DetectFacesRequest>("float32", DetectFaces),
                       MakeAnalysis<v1::AlignFacesRequest>("float32", AlignFaces),
                       MakeAnalysis<v1::FineTuneRequest>("float32", fine_tune),
                       MakeAnalysis<v1::ChooseCaptionsRequest>("float32", captions),
                       MakeAnalysis<v1::ScreenFamiliarityRequest>("float32", screen),
                       MakeAnalysis<v1::PullModelRequest>("as in the file", pull),
                       MakeAnalysis<v1::AddModelRequest>("as in the file", add),
                       MakeAnalysis<v1::ListLayersRequest>("exact", ListLayers),
                       MakeAnalysis<v1::ScrambleRequest>("float64, rounded to 8 bits", Scramble),
                       MakeAnalysis<v1::MakeThumbnailsRequest>("8-bit", MakeThumbnails)},
          .slots = 2,
          .warm_up = warm_up,
          .open_device = OpenProcessDevice};
}

}  // namespace likeness::embedding
