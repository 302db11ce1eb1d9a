// The kinds of network that Likeness implements, as far as a program without them needs to know.
#pragma once

#include <string>
#include <string_view>

#include "common/data/chunks.h"
#include "common/errors/status.h"

namespace likeness {

// Of a configuration or an index of shards.
inline constexpr int64_t kMostDescriptionBytes = 16 << 20;

// What a configuration calls its network.
struct NetworkType {
  // The "model_type" of transformers, "open_clip", or a variant.
  std::string name;
  // It names one size of a family, as timm's "architecture" and a Model's do.
  bool is_variant = false;
};

struct Family {
  std::string_view model_type;    // In transformers, if that has it.
  std::string_view variant_mark;  // A part of the names of all its variants.
  bool takes_images;
  bool takes_texts;
  std::string_view layers;  // In short, for a list of models.
};

// Fails with a list of the families.
absl::StatusOr<const Family*> FindFamily(const NetworkType& type);

// From the text of config.json or open_clip_config.json. The name is empty if it states none.
NetworkType TypeIn(std::string_view configuration);

// Null if the model has none.
const v1::File* ConfigurationOf(const v1::Model& model);
// By the model's architecture, or else its configuration, which are all that is read.
absl::StatusOr<NetworkType> TypeOfModel(const v1::Model& model, ChunkStore& chunks);
// True if it was added as a StyleGAN2, or as an e4e, which holds one.
bool IsGenerator(const v1::Model& model);
// Of a family that takes both images and texts, it takes those that it has the files for.
absl::StatusOr<Family> FamilyOf(const v1::Model& model, ChunkStore& chunks);

}  // namespace likeness
