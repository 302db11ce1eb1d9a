// CLIP's text tower (Radford et al. 2021), as transformers and open_clip save it.
#include <algorithm>
#include <utility>

#include "common/checkpoints/clip_layouts.h"
#include "services/embedding/networks/clip_blocks.h"
#include "services/embedding/networks/text/design.h"

namespace likeness::embedding {
namespace {

TextDesign ReadTransformersClip(Config& config, std::string_view tower) {
  const auto key = [&](std::string_view name) { return absl::StrCat(tower, name); };
  TextDesign design{"CLIP", config.Count(key("vocab_size"), 49408, kMostWords),
                    config.Count(key("max_position_embeddings"), 77, kMostPositions),
                    config.Count(key("num_hidden_layers"), 12, kMostBlocks)};
  EncoderDesign& encoder = design.encoder;
  encoder.width = config.Count(key("hidden_size"), 512, kMostChannels);
  encoder.heads = ReadHeads(config, key("num_attention_heads"), 8, encoder.width);
  encoder.mlp_width = config.Count(key("intermediate_size"), 2048, kMostChannels);
  encoder.epsilon = config.Number(key("layer_norm_eps"), 1e-5);
  encoder.activation = ReadActivation(config, key("hidden_act"), "quick_gelu");
  design.projection_width = config.Count("projection_dim", 512, kMostChannels);
  // Early configurations state 2 in error, and transformers then takes the highest token.
  if (const int32_t end = ReadTokenId(config, key("eos_token_id"), 49407); end != 2) {
    design.end = end;
  }
  return design;
}

TextDesign ReadOpenClip(Config& config) {
  const auto key = [](std::string_view name) { return absl::StrCat("model_cfg.text_cfg.", name); };
  TextDesign design{"CLIP", config.Count(key("vocab_size"), 49408, kMostWords),
                    config.Count(key("context_length"), 77, kMostPositions),
                    config.Count(key("layers"), 12, kMostBlocks)};
  EncoderDesign& encoder = design.encoder;
  encoder.width = config.Count(key("width"), 512, kMostChannels);
  encoder.heads = ReadHeads(config, key("heads"), 8, encoder.width);
  encoder.mlp_width = static_cast<int64_t>(
      std::clamp<double>(encoder.width * config.Number(key("mlp_ratio"), 4), 1, kMostChannels));
  encoder.epsilon = 1e-5;
  encoder.layer_scale = !config.Numbers(key("ls_init_value"), {}).empty();
  if (config.Flag("model_cfg.quick_gelu", false)) encoder.activation = Activation::kQuickGelu;
  design.projection_width = config.Count("model_cfg.embed_dim", 512, kMostChannels);
  config.OneOf(key("pool_type"), {"argmax"});
  config.OneOf(key("proj_type"), {"linear"});
  for (const char* option : {"embed_cls", "no_causal_mask", "proj_bias"}) {
    config.Require(!config.Flag(key(option), false), key(option),
                   "is true, which Likeness does not implement");
  }
  // A token is the same normalised alone, and no token sees the padding after it.
  config.Ignore({key("final_ln_after_pool"), key("output_tokens"), key("pad_id")});
  return design;
}

// A bare state dict may be from either library, whatever stands in for its configuration.
TextNames NamesIn(const Weights& weights, bool usually_open_clip) {
  TextNames names = {.words = "embeddings.token_embedding.weight",
                     .positions = "embeddings.position_embedding.weight",
                     .blocks = "encoder.layers.",
                     .block = TransformersClipBlock(),
                     .final_norm = "final_layer_norm",
                     .projection = "text_projection.weight"};
  names.root = FindRoot(weights, {"", "text_model."}, names.words);
  if (!usually_open_clip || weights.Has(names.root + names.words)) return names;
  const std::string root = FindRoot(weights, {"text.", ""}, "token_embedding.weight");
  return {.root = root,
          .words = "token_embedding.weight",
          .positions = "positional_embedding",
          .blocks = "transformer.resblocks.",
          .block = OpenClipBlock(),
          .final_norm = "ln_final",
          .projection = root + "text_projection"};
}

}  // namespace

absl::StatusOr<std::unique_ptr<Network>> LoadClipText(Checkpoint& checkpoint, Context& context) {
  Weights& weights = checkpoint.weights;
  const bool open_clip = checkpoint.type == "open_clip";
  const bool alone = checkpoint.type == "clip_text_model";
  TextDesign design = open_clip
                          ? ReadOpenClip(checkpoint.config)
                          : ReadTransformersClip(checkpoint.config, alone ? "" : "text_config.");
  design.is_clip = true;
  design.windows.assign(design.depth, design.positions);
  TextNames& names = design.names = NamesIn(weights, open_clip);
  if (alone && !weights.Has(names.projection) &&
      !StatesProjection(checkpoint.config, !weights.Has(names.root + names.words))) {
    names.projection.clear();
  }
  for (const char* part : {"visual", "vision_model.", "logit_", "position_ids", "attn_mask",
                           "input_resolution", "context_length", "vocab_size"}) {
    weights.Skip(part);
  }
  return LoadTextTransformer(std::move(design), checkpoint, context);
}

}  // namespace likeness::embedding
