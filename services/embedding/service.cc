#include "services/embedding/service.h"

#include <memory>

#include "services/embedding/embed.h"

namespace likeness::embedding {

std::vector<Analysis> Analyses() {
  return {MakeAnalysis<v1::EmbedRequest>(
      "float32",
      [models = std::make_shared<ModelCache>()](const v1::EmbedRequest& request, Context& context) {
        return Embed(request, *models, context);
      })};
}

}  // namespace likeness::embedding
