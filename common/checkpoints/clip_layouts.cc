#include "common/checkpoints/clip_layouts.h"

#include <algorithm>

#include "absl/strings/str_split.h"

namespace likeness {
namespace {

// Older versions of transformers wrote these into every tower. CLIP reads none of them.
constexpr std::string_view kUnusedByClip =
    "_name_or_path _attn_implementation_autoset add_cross_attention architectures "
    "attention_dropout bad_words_ids begin_suppress_tokens chunk_size_feed_forward "
    "cross_attention_hidden_size decoder_start_token_id diversity_penalty do_sample dropout dtype "
    "early_stopping encoder_no_repeat_ngram_size exponential_decay_length_penalty finetuning_task "
    "forced_bos_token_id forced_eos_token_id gradient_checkpointing id2label initializer_factor "
    "initializer_range is_decoder is_encoder_decoder label2id length_penalty "
    "logit_scale_init_value max_length min_length model_type no_repeat_ngram_size num_beam_groups "
    "num_beams num_return_sequences output_attentions output_hidden_states output_scores prefix "
    "problem_type remove_invalid_values repetition_penalty return_dict return_dict_in_generate "
    "suppress_tokens task_specific_params temperature tf_legacy_loss tie_encoder_decoder "
    "tie_word_embeddings tokenizer_class top_k top_p torch_dtype torchscript transformers_version "
    "typical_p use_bfloat16 bos_token_id eos_token_id pad_token_id sep_token_id";

}  // namespace

std::string ChooseLayout(ModelFiles& files) {
  const auto is_open_clips = [](const auto& file) { return file.first.starts_with("open_clip_"); };
  if (!files.contains("open_clip_config.json")) return "config.json";
  if (std::ranges::count_if(files, is_open_clips) == 1) {
    return files.contains("config.json") ? "config.json" : "open_clip_config.json";
  }
  std::erase_if(files, [](const auto& file) {
    return file.first.starts_with("model") || file.first.starts_with("pytorch_model");
  });
  return "open_clip_config.json";
}

std::string TypeOf(Config& config) {
  if (config.Has("model_cfg.embed_dim")) return "open_clip";
  return config.Text(config.Has("architecture") ? "architecture" : "model_type", "");
}

void IgnoreCommonOptions(Config& config, std::string_view prefix) {
  for (const std::string_view key : absl::StrSplit(kUnusedByClip, ' ')) {
    config.Ignore({absl::StrCat(prefix, key)});
  }
}

void KeepClipTower(Config& config, bool images) {
  const std::string tower = images ? "vision_config" : "text_config";
  config.Supersede(tower, tower + "_dict");
  IgnoreCommonOptions(config);
  IgnoreCommonOptions(config, tower + ".");
  // With both towers, the projection's size is the one at the top.
  config.Ignore({tower + ".projection_dim", "model_cfg.custom_text", "model_cfg.init_logit_bias",
                 "model_cfg.init_logit_scale", "model_cfg.nonscalar_logit_scale"});
  if (images) {
    config.Ignore({"text_config", "text_config_dict", "model_cfg.text_cfg"});
  } else {
    config.Ignore(
        {"vision_config", "vision_config_dict", "model_cfg.vision_cfg", "preprocess_cfg"});
  }
}

bool StatesProjection(Config config, bool fallback) {
  const std::vector<std::string> classes = config.Texts("architectures", {});
  return classes.empty() ? fallback : classes[0].ends_with("WithProjection");
}

}  // namespace likeness
