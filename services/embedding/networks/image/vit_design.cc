#include "services/embedding/networks/image/vit_design.h"

#include <map>
#include <regex>

#include "common/checkpoints/clip_layouts.h"
#include "common/checkpoints/processors.h"
#include "common/errors/wording.h"
#include "services/embedding/networks/clip_blocks.h"

namespace likeness::embedding {
namespace {

using Kind = VitDesign::Kind;

// Only fine-tuning gives CLIP one. That of transformers, "classifier", has another input.
constexpr char kClipClassifier[] = "visual.head";

VitNames TimmNames() {
  return {.patches = "patch_embed.proj",
          .class_token = "cls_token",
          .positions = "pos_embed",
          .blocks = "blocks.",
          .block = {"norm1",
                    {"attn.qkv"},
                    "attn.proj",
                    "norm2",
                    "mlp.fc1",
                    "mlp.fc2",
                    "ls1.gamma",
                    "ls2.gamma"},
          .norm = "norm",
          .classifier = "head"};
}

VitNames TorchvisionNames(const Weights& weights) {
  // Its published files are older than its present names.
  const bool old = weights.Has("encoder.layers.encoder_layer_0.mlp.linear_1.weight");
  return {.patches = "conv_proj",
          .class_token = "class_token",
          .positions = "encoder.pos_embedding",
          .blocks = "encoder.layers.encoder_layer_",
          .block = {"ln_1",
                    {"self_attention.in_proj_"},
                    "self_attention.out_proj",
                    "ln_2",
                    old ? "mlp.linear_1" : "mlp.0",
                    old ? "mlp.linear_2" : "mlp.3"},
          .norm = "encoder.ln",
          .classifier = "heads.head"};
}

VitNames TransformersNames(const Checkpoint& checkpoint, bool dinov2) {
  const std::string root = checkpoint.weights.Has(checkpoint.type + ".embeddings.cls_token")
                               ? checkpoint.type + "."
                               : "";
  VitNames names{.patches = root + "embeddings.patch_embeddings.projection",
                 .class_token = root + "embeddings.cls_token",
                 .positions = root + "embeddings.position_embeddings",
                 .blocks = root + "encoder.layer.",
                 .block = {dinov2 ? "norm1" : "layernorm_before",
                           {"attention.attention.query", "attention.attention.key",
                            "attention.attention.value"},
                           "attention.output.dense",
                           dinov2 ? "norm2" : "layernorm_after",
                           dinov2 ? "mlp.fc1" : "intermediate.dense",
                           dinov2 ? "mlp.fc2" : "output.dense",
                           "layer_scale1.lambda1",
                           "layer_scale2.lambda1"},
                 .norm = root + "layernorm",
                 .pooler = root + "pooler.dense",
                 .classifier = "classifier"};
  // transformers 5 has other names in memory, which only save_pretrained turns into those above.
  const std::string blocks = dinov2 ? names.blocks : root + "layers.";
  if (checkpoint.weights.Has(blocks + "0.attention.q_proj.weight")) {
    names.blocks = blocks;
    names.block.qkv = {"attention.q_proj", "attention.k_proj", "attention.v_proj"};
    names.block.projection = "attention.o_proj";
    names.block.expansion = "mlp.fc1";
    names.block.contraction = "mlp.fc2";
  }
  return names;
}

VitNames TransformersClipNames(const Weights& weights) {
  const std::string root = weights.Has("embeddings.class_embedding") ? "" : "vision_model.";
  return {.patches = root + "embeddings.patch_embedding",
          .class_token = root + "embeddings.class_embedding",
          .positions = root + "embeddings.position_embedding.weight",
          .input_norm = root + "pre_layrnorm",  // So spelt.
          .blocks = root + "encoder.layers.",
          .block = TransformersClipBlock(),
          .norm = root + "post_layernorm",
          .classifier = kClipClassifier,
          .projection = "visual_projection.weight"};
}

VitNames OpenClipNames() {
  return {.patches = "visual.conv1",
          .class_token = "visual.class_embedding",
          .positions = "visual.positional_embedding",
          .input_norm = "visual.ln_pre",
          .blocks = "visual.transformer.resblocks.",
          .block = OpenClipBlock(),
          .norm = "visual.ln_post",
          .classifier = kClipClassifier,
          .projection = "visual.proj"};
}

// timm and torchvision tell the design by its name.
VitDesign FromName(Checkpoint& checkpoint) {
  struct Scale {
    int64_t width, depth, heads;
  };
  const std::map<std::string, Scale> scales = {{"tiny", {192, 12, 3}},
                                               {"small", {384, 12, 6}},
                                               {"base", {768, 12, 12}},
                                               {"large", {1024, 24, 16}},
                                               {"huge", {1280, 32, 16}}};
  const std::regex plain_vit("vit_([a-z]+)_patch(8|14|16|32)_(224|384|dinov2)");
  std::smatch parts;
  const bool known = checkpoint.type.size() < 40 &&
                     std::regex_match(checkpoint.type, parts, plain_vit) &&
                     scales.contains(parts[1]);
  checkpoint.config.Require(
      known, "architecture",
      absl::StrCat("is ", Quoted(checkpoint.type), ", and of timm's transformers Likeness ",
                   "implements only vit_SIZE_patchN_224, _384 and _dinov2. It reads CLIP from the ",
                   "files of open_clip or transformers"));
  for (const char* key : {"global_pool", "model_args.global_pool"}) {
    checkpoint.config.OneOf(key, {"token"});
  }
  if (!known) return {};
  const auto [width, depth, heads] = scales.at(parts[1]);
  const bool dinov2 = parts[3] == "dinov2";
  const Weights& weights = checkpoint.weights;
  return {.kind = dinov2 ? Kind::kDinov2 : Kind::kVit,
          .depth = depth,
          .patch = std::stoi(parts[2]),
          .trained_side = checkpoint.preprocessing.crop.width,
          .encoder = {.width = width,
                      .heads = heads,
                      .mlp_width = 4 * width,
                      .epsilon = 1e-6,
                      .layer_scale = dinov2},
          .names = weights.Has("class_token") ? TorchvisionNames(weights) : TimmNames()};
}

// The options that all vision transformers of transformers have, below `prefix`.
VitDesign ReadCommonOptions(Checkpoint& checkpoint, const std::string& prefix, Kind kind,
                            int64_t usual_patch, double usual_epsilon) {
  Config& config = checkpoint.config;
  VitDesign design{kind, config.Count(prefix + "num_hidden_layers", 12, kMostBlocks),
                   config.Count(prefix + "patch_size", usual_patch, kLongestInputSide),
                   config.Count(prefix + "image_size", 224, kLongestInputSide)};
  EncoderDesign& encoder = design.encoder;
  encoder.width = config.Count(prefix + "hidden_size", 768, kMostChannels);
  encoder.heads = config.Count(prefix + "num_attention_heads", 12, kMostChannels);
  encoder.epsilon = config.Number(prefix + "layer_norm_eps", usual_epsilon);
  config.Require(encoder.width % encoder.heads == 0, prefix + "num_attention_heads",
                 "must divide hidden_size");
  const Size input = checkpoint.preprocessing.crop;
  config.Require(design.patch <= std::min({input.width, input.height, design.trained_side}),
                 prefix + "patch_size", "must not exceed the image's size");
  if (kind != Kind::kDinov2) {
    encoder.mlp_width = config.Count(prefix + "intermediate_size", 3072, kMostChannels);
    config.Require(input == Size{design.trained_side, design.trained_side}, prefix + "image_size",
                   "must be the size that preprocessor_config.json gives images");
  }
  return design;
}

VitDesign FromTransformers(Checkpoint& checkpoint) {
  Config& config = checkpoint.config;
  const bool dinov2 = checkpoint.type == "dinov2";
  VitDesign design = dinov2 ? ReadCommonOptions(checkpoint, "", Kind::kDinov2, 14, 1e-6)
                            : ReadCommonOptions(checkpoint, "", Kind::kVit, 16, 1e-12);
  design.encoder.qkv_bias = config.Flag("qkv_bias", true);
  config.OneOf("hidden_act", {"gelu"});
  if (dinov2) {
    design.encoder.mlp_width = design.encoder.width * config.Count("mlp_ratio", 4, 64);
    design.encoder.layer_scale = design.classifier_sees_mean = true;
    config.Require(!config.Flag("use_swiglu_ffn", false), "use_swiglu_ffn",
                   "is true, which Likeness does not implement");
  } else {
    config.OneOf("pooler_act", {"tanh"});
    config.Ignore({"pooler_output_size"});  // The weights tell it.
  }
  design.names = TransformersNames(checkpoint, dinov2);
  return design;
}

VitDesign FromTransformersClip(Checkpoint& checkpoint) {
  Config& config = checkpoint.config;
  const bool alone = checkpoint.type == "clip_vision_model";
  const std::string prefix = alone ? "" : "vision_config.";
  VitDesign design = ReadCommonOptions(checkpoint, prefix, Kind::kClip, 32, 1e-5);
  config.Require(config.Count(prefix + "num_channels", 3, kMostChannels) == 3,
                 prefix + "num_channels", "must be 3");
  if (config.OneOf(prefix + "hidden_act", {"quick_gelu", "gelu"}) == "quick_gelu") {
    design.encoder.activation = Activation::kQuickGelu;
  }
  design.embedding_width = config.Count("projection_dim", 512, kMostChannels);
  return design;
}

VitDesign FromOpenClip(Checkpoint& checkpoint) {
  Config& config = checkpoint.config;
  const auto key = [](std::string_view name) {
    return absl::StrCat("model_cfg.vision_cfg.", name);
  };
  constexpr std::string_view kOnlyVit =
      "and of CLIP's image towers Likeness implements only the ViT";
  config.Require(!config.Has(key("timm_model_name")), key("timm_model_name"),
                 absl::StrCat("names one of timm's networks, ", kOnlyVit));
  config.Require(config.Numbers(key("layers"), {}).size() < 2, key("layers"),
                 absl::StrCat("describes a ResNet, ", kOnlyVit));
  VitDesign design{Kind::kClip, config.Count(key("layers"), 12, kMostBlocks),
                   config.Count(key("patch_size"), 16, kLongestInputSide),
                   checkpoint.preprocessing.crop.width};
  EncoderDesign& encoder = design.encoder;
  encoder.width = config.Count(key("width"), 768, kMostChannels);
  encoder.heads = encoder.width / config.Count(key("head_width"), 64, kMostChannels);
  config.Require(encoder.heads > 0 && encoder.width % encoder.heads == 0, key("head_width"),
                 "must divide the width");
  const double mlp_width = encoder.width * config.Number(key("mlp_ratio"), 4);
  config.Require(mlp_width >= 1 && mlp_width <= kMostChannels, key("mlp_ratio"),
                 absl::StrCat("must give from 1 to ", kMostChannels, " units"));
  encoder.mlp_width = static_cast<int64_t>(std::min<double>(mlp_width, kMostChannels));
  encoder.epsilon = 1e-5;
  encoder.layer_scale = !config.Numbers(key("ls_init_value"), {}).empty();
  if (config.Flag("model_cfg.quick_gelu", false)) encoder.activation = Activation::kQuickGelu;
  config.OneOf(key("pool_type"), {"tok"});
  config.Require(!config.Flag(key("attentional_pool"), false), key("attentional_pool"),
                 "is true, which Likeness does not implement");
  // The weights hold the position embeddings, and a token is the same normalised alone.
  config.Ignore({key("final_ln_after_pool"), key("output_tokens"), key("patch_dropout"),
                 key("pos_embed_type")});
  design.embedding_width = config.Count("model_cfg.embed_dim", 512, kMostChannels);
  return design;
}

// A bare state dict may be from either library, whatever stands in for its configuration.
VitDesign FromClip(Checkpoint& checkpoint) {
  const bool open_clip = checkpoint.type == "open_clip";
  VitDesign design = open_clip ? FromOpenClip(checkpoint) : FromTransformersClip(checkpoint);
  Weights& weights = checkpoint.weights;
  design.names = TransformersClipNames(weights);
  if (open_clip && !weights.Has(design.names.class_token)) {
    design.names = OpenClipNames();
    design.projection_is_transposed = true;
  }
  if (open_clip && checkpoint.config.Flag("model_cfg.vision_cfg.no_ln_pre", false)) {
    design.names.input_norm.clear();
  }
  if (checkpoint.type == "clip_vision_model" && !weights.Has(design.names.projection) &&
      !StatesProjection(checkpoint.config, !weights.Has(design.names.class_token))) {
    design.embedding_width = 0;
  }
  for (const char* part : {"^text", "^transformer.", "^token_embedding", "^positional_embedding",
                           "^ln_final", "^attn_mask", "^logit_", "position_ids",
                           "^input_resolution", "^context_length", "^vocab_size"}) {
    weights.Skip(part);
  }
  return design;
}

}  // namespace

absl::StatusOr<VitDesign> ReadVitDesign(Checkpoint& checkpoint) {
  const bool clip = checkpoint.type.find("clip") != std::string::npos;
  VitDesign design = checkpoint.from_timm ? FromName(checkpoint)
                     : clip               ? FromClip(checkpoint)
                                          : FromTransformers(checkpoint);
  RETURN_IF_ERROR(checkpoint.config.Finish());
  return design;
}

}  // namespace likeness::embedding
