#include "services/embedding/networks/text/design.h"

#include <cmath>
#include <map>

#include "common/checkpoints/clip_layouts.h"

namespace likeness::embedding {

Activation ReadActivation(Config& config, std::string_view key, std::string_view fallback) {
  const std::map<std::string, Activation> known = {{"gelu", Activation::kGelu},
                                                   {"gelu_fast", Activation::kTanhGelu},
                                                   {"gelu_new", Activation::kTanhGelu},
                                                   {"gelu_pytorch_tanh", Activation::kTanhGelu},
                                                   {"quick_gelu", Activation::kQuickGelu},
                                                   {"relu", Activation::kRelu}};
  std::vector<std::string> names = {std::string(fallback)};
  for (const auto& [name, activation] : known) {
    if (name != fallback) names.push_back(name);
  }
  return known.at(config.OneOf(key, names));
}

int64_t ReadHeads(Config& config, std::string_view key, int64_t fallback, int64_t width) {
  const int64_t heads = config.Count(key, fallback, kMostChannels);
  config.Require(width % heads == 0, key, absl::StrCat("must divide the width, ", width));
  return heads;
}

int32_t ReadTokenId(Config& config, std::string_view key, int32_t fallback) {
  const std::vector<double> ids = config.Numbers(key, {static_cast<double>(fallback)});
  const bool fit =
      ids.size() == 1 && ids[0] >= 0 && ids[0] < kMostWords && ids[0] == std::floor(ids[0]);
  config.Require(fit, key, "must be a token's id");
  return fit ? static_cast<int32_t>(ids[0]) : fallback;
}

std::string FindRoot(const Weights& weights, const std::vector<std::string>& roots,
                     const std::string& name) {
  for (const std::string& root : roots) {
    if (weights.Has(root + name)) return root;
  }
  return roots.back();
}

void KeepBaseModel(Checkpoint& checkpoint) {
  Config& config = checkpoint.config;
  IgnoreCommonOptions(config);
  config.Ignore({"classifier_dropout", "output_past", "total_flos", "use_cache", "xla_device"});
  for (const char* part : {"position_ids", "token_type_ids", "lm_head.", "cls.", "classifier.",
                           "score.", "qa_outputs.", "multiple_choice_head.", "vocab_layer_norm.",
                           "vocab_projector.", "vocab_transform."}) {
    checkpoint.weights.Skip(part);
  }
}

}  // namespace likeness::embedding
