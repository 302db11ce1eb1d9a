// The two ways in which CLIP is published. Each holds the options of both towers:
//
//   type        file                    image tower             text tower
//   clip        config.json             vision_config.*         text_config.*
//   open_clip   open_clip_config.json   model_cfg.vision_cfg.*  model_cfg.text_cfg.*
//
// A tower that transformers saved alone (clip_vision_model, clip_text_model) has them at the top.
#pragma once

#include <string>

#include "common/checkpoints/config.h"

namespace likeness {

// The name of the model's configuration. A repository may hold the same model for several
// libraries: if open_clip's files are complete, the others' weights are taken out of `files`.
std::string ChooseLayout(ModelFiles& files);

// "open_clip", timm's "architecture", or the "model_type" of transformers.
std::string TypeOf(Config& config);

// Older versions of transformers saved options for training and generation with every model.
void IgnoreCommonOptions(Config& config, std::string_view prefix = "");

// Leaves only those options of a CLIP to be read that shape one of its towers.
void KeepClipTower(Config& config, bool images);

// Whether a tower that was saved alone must have a projection, without which its features would be
// others. The class that it states decides, or else `fallback`.
bool StatesProjection(Config config, bool fallback);

}  // namespace likeness
