// A model's own preprocessing, as its files state it.
#pragma once

#include <string_view>

#include "common/checkpoints/config.h"
#include "common/images/preprocessing.h"

namespace likeness {

inline constexpr int64_t kLongestInputSide = 2048;

// An image processor's option: it outranks any preprocessing in the model's configuration, and its
// crop is rounded as in torchvision.
inline constexpr char kAsTorchvision[] = "as_torchvision";

// From preprocessor_config.json or else, as transformers 5 saves a CLIP's, processor_config.json.
absl::StatusOr<Config> ReadProcessorOptions(const ModelFiles& files);

// Reads all of an image processor's options. `usual_processor` serves if the file names none.
absl::StatusOr<Preprocessing> ReadImageProcessor(Config& config, std::string_view usual_processor);

// Reads the "pretrained_cfg" of timm's config.json, as timm's own evaluation transform does.
absl::StatusOr<Preprocessing> ReadTimmTransform(Config& config);

// Reads the "preprocess_cfg" of open_clip_config.json, as open_clip's evaluation transform does.
absl::StatusOr<Preprocessing> ReadOpenClipTransform(Config& config);

}  // namespace likeness
