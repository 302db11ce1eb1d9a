#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/checkpoints/weights.h"
#include "common/compute/context.h"
#include "likeness/v1/data.pb.h"
#include "services/embedding/networks/network.h"

namespace likeness::embedding {

enum class Modality { kImages, kTexts };

// How the error ends when a model is loaded for images and has no network for them.
inline constexpr char kTakesOnlyTexts[] = "It takes texts, and not images.";

struct LoadOptions {
  // CLIP has a network for each.
  Modality modality = Modality::kImages;
  // Draws weights from this seed, in place of the model's.
  std::optional<int64_t> untrained_seed;
  // Reads no weights, and gives a network that serves only for its outline.
  bool outline_only = false;
  // With outline_only: still refuses weights that would not fit in memory.
  bool must_fit = false;

  auto operator<=>(const LoadOptions&) const = default;
};

// What the model takes. Images, if that cannot be told; loading it then says why.
std::vector<Modality> ModalitiesOf(const v1::Model& model, Context& context);

// Builds the network that the model's files describe, or says what in them it does not implement.
absl::StatusOr<std::unique_ptr<Network>> LoadNetwork(const v1::Model& model,
                                                     const LoadOptions& options, Context& context);

// LoadNetwork's steps, for training, which builds a network again and again from its own weights.
// Its functions are thread-safe, and last as long as the model and the context that it was read in.
struct Blueprint {
  std::string config_name;  // Empty if no file holds the configuration.
  std::function<absl::StatusOr<std::unique_ptr<Weights>>(Context&)> open_weights;
  // For the thread's current device.
  std::function<absl::StatusOr<std::unique_ptr<Network>>(Weights&, Context&)> build;
};
absl::StatusOr<Blueprint> ReadBlueprint(const v1::Model& model, const LoadOptions& options,
                                        Context& context);

// RGB values from 0 to 255, of images that are stretched to `size`.
std::unique_ptr<Network> MakePixelModel(Size size);

}  // namespace likeness::embedding
