// The files of a model.
#include "common/checkpoints/tensor_index.h"
#include "services/embedding/networks/load.h"
#include "services/embedding/onnx/screening.h"
#include "services/embedding/tokenizer/tokenizer.h"
#include "tests/fuzz/case.h"

namespace likeness::fuzz {

bool FuzzWeights(std::string_view input) {
  Case folder(input);
  v1::Model model;
  if (!folder.Upload(*model.mutable_files()) || model.files().empty()) return false;
  const ModelFiles files = FilesOf(model, folder.job.context);
  const absl::StatusOr<TensorIndex> index = ReadTensorIndex(files, model.files(0).path());
  if (!Accepts(index.status())) return false;
  for (const auto& [name, tensor] : *index) {
    Expect(tensor.offset >= 0 && tensor.bytes >= 0 &&
               tensor.bytes <= files.at(tensor.file).size - tensor.offset,
           "A tensor lies outside its file.");
  }
  return true;
}

// Builds the outline of the network that the files describe.
bool FuzzConfig(std::string_view input) {
  Case folder(input);
  v1::Model model;
  if (!folder.Upload(*model.mutable_files())) return false;
  Context& context = folder.job.context;
  const embedding::LoadOptions options = {.modality = embedding::ModalitiesOf(model, context)[0],
                                          .untrained_seed = 1,
                                          .outline_only = true};
  return Accepts(embedding::LoadNetwork(model, options, context).status());
}

// The head is tokenizer.json, and the files are texts.
bool FuzzTokenizer(std::string_view input) {
  constexpr int64_t kMostTokens = 64;
  const Case texts(input);
  const auto tokenizer = embedding::Tokenizer::Parse(texts.head);
  if (!Accepts(tokenizer.status())) return false;
  for (const Case::File& text : texts.files) {
    const auto tokens = (*tokenizer)->Encode(text.bytes, kMostTokens);
    if (!Accepts(tokens.status())) return false;
    Expect(std::ssize(tokens->ids) <= kMostTokens, "The text was not cut.");
    for (const int32_t id : tokens->ids) {
      Expect(id >= 0 && id < (*tokenizer)->vocabulary_size(), "An id is outside the vocabulary.");
    }
  }
  return true;
}

bool FuzzOnnx(std::string_view input) { return Accepts(embedding::ScreenOnnx(input).status()); }

}  // namespace likeness::fuzz
