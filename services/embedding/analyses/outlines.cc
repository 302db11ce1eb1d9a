#include "services/embedding/analyses/outlines.h"

#include "absl/strings/str_join.h"
#include "common/errors/wording.h"
#include "common/models/aliases.h"
#include "common/models/families.h"

namespace likeness::embedding {

bool IsPixelModel(const v1::Model& model) {
  return model.source() == kPixelModel && model.files().empty();
}

absl::StatusOr<Outlines> OutlinesOf(const v1::Model& model, BuildNetwork build, Context& context) {
  Outlines outlines;
  if (IsPixelModel(model)) {
    outlines[Modality::kImages] = MakePixelModel({224, 224})->outline();
  } else if (model.architecture() != "mtcnn") {
    for (const Modality modality : ModalitiesOf(model, context)) {
      ASSIGN_OR_RETURN(const std::shared_ptr<const Network> network, build(modality));
      outlines[modality] = network->outline();
    }
  }
  return outlines;
}

absl::Status AboutModel(const v1::Input& input, const absl::Status& status) {
  const std::string& source = input.value().model().source();
  return AtField("model",
                 Within("Model " + Quoted(source.empty() ? input.label() : source), status));
}

std::string Preparation(const Outlines& outlines) {
  std::vector<std::string> sentences;
  for (const auto& [modality, outline] : outlines) {
    sentences.push_back(modality == Modality::kImages
                            ? absl::StrCat("Images are ", Describe(outline.preprocessing), ".")
                            : absl::StrCat("Texts are ", outline.reading.description, "."));
  }
  return absl::StrJoin(sentences, " ");
}

}  // namespace likeness::embedding
