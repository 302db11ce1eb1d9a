#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/compute/context.h"
#include "services/embedding/checkpoints/safetensors.h"
#include "services/embedding/images/preprocessing.h"
#include "services/embedding/ops/workspace.h"

namespace likeness::embedding {

struct Layer {
  std::string name;
  // For a methods section, such as "the class token after the final normalisation".
  std::string description;
  int64_t units;
  // The finer layers, which "all" leaves out, are kept only when they are named.
  bool in_all = true;
};

// Where each wanted layer's features go, by its name: [image, unit] for a batch's first images.
using Features = std::map<std::string, std::span<float>, std::less<>>;

// A loaded network, for inputs of one size. Thread-safe.
class Network {
 public:
  struct Outline {
    std::string architecture;  // Such as "ResNet".
    Preprocessing preprocessing;
    std::vector<Layer> layers;  // From the input onwards.
    std::string default_layer;
    // Fixed, so that an image's features depend on nothing but the image.
    int64_t batch_size = 1;
    // Roughly the memory that the weights take, and that a running batch does.
    int64_t weight_bytes = 0;
    int64_t batch_bytes = 0;
  };

  virtual ~Network() = default;
  const Outline& outline() const { return outline_; }

  // Takes a whole batch, [image, y, x, channel], and goes no deeper than `features` calls for.
  // Runs on the calling thread, and may throw.
  virtual void Run(std::span<const float> batch, const Features& features,
                   Workspace& workspace) const = 0;

 protected:
  Outline outline_;
};

// A model's files, by name.
using ModelFiles = std::map<std::string, ByteSource>;

// Builds the network that the files describe, or says what in them it does not implement.
absl::StatusOr<std::unique_ptr<Network>> LoadNetwork(const ModelFiles& files, Context& context);

// RGB values from 0 to 255, of images that are stretched to `size`.
std::unique_ptr<Network> MakePixelModel(Size size);

}  // namespace likeness::embedding
