#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/errors/status.h"
#include "common/images/preprocessing.h"
#include "common/ops/workspace.h"
#include "services/embedding/tokenizer/tokenizer.h"

namespace likeness::embedding {

class Recorder;

struct Layer {
  std::string name;
  // For a methods section, such as "the class token after the final normalisation".
  std::string description;
  int64_t units;
  // The finer layers, which "all" leaves out, are kept only when they are named.
  bool in_all = true;
};

// A stimulus as a network takes it: an image's [y, x, channel], or a text's token ids.
struct Prepared {
  std::vector<float> pixels;
  std::vector<int32_t> tokens;
};
using Batch = std::span<const Prepared* const>;

// For each wanted layer, where the units of each of a batch's stimuli go; null for a stimulus that
// does not want the layer.
using Features = std::map<std::string, std::vector<float*>, std::less<>>;

// A loaded network, for images of one size or for texts. Thread-safe.
class Network {
 public:
  // What a network for texts has in place of an image's preprocessing.
  struct Reading {
    // From a text to at most `context_length` tokens, with whatever the model's files add to it.
    std::function<absl::StatusOr<Tokens>(std::string_view)> tokenize;
    int64_t context_length = 0;
    // The most tokens in a batch, unless it has one text.
    int64_t batch_tokens = 0;
    // For a methods section, after "Texts were".
    std::string description;
  };

  struct Outline {
    std::string architecture;  // Such as "ResNet".
    Preprocessing preprocessing;
    std::vector<Layer> layers;  // From the input onwards.
    std::string default_layer;
    int64_t batch_size = 1;  // The most stimuli in a batch.
    // Roughly the memory that the weights take, and that a running batch does.
    int64_t weight_bytes = 0;
    int64_t batch_bytes = 0;
    Reading reading;
    // Where a classifier would be, even if these weights have none: its tensors' name, without
    // ".weight", and its layer's. A network that names none cannot be fine-tuned.
    std::string head_tensor;
    std::string head_layer = "logits";
    std::string device;  // As in Device's description.
  };

  virtual ~Network() = default;
  const Outline& outline() const { return outline_; }
  // For its loader. An architecture states its weight_bytes only if it holds more than it reads.
  void HoldsAtLeast(int64_t bytes) {
    outline_.weight_bytes = std::max(outline_.weight_bytes, bytes);
  }

  // Goes no deeper than `features` calls for. A stimulus's features do not depend on the rest of
  // its batch. Runs on the calling thread, and may throw.
  void Run(Batch batch, Features features, Workspace& workspace) const;
  // Offers each layer to the recorder, until that is done.
  virtual void Pass(Batch batch, Recorder& recorder, Workspace& workspace) const = 0;

 protected:
  Outline outline_;
};

}  // namespace likeness::embedding
