// What an architecture is written against. To add one, write a file like resnet.cc, declare its
// loader here, and list it in the table of load.cc.
#pragma once

#include <ATen/ops/from_blob.h>

#include <memory>
#include <string_view>
#include <utility>

#include "services/embedding/checkpoints/config.h"
#include "services/embedding/checkpoints/weights.h"
#include "services/embedding/networks/network.h"
#include "services/embedding/ops/ops.h"

namespace likeness::embedding {

inline constexpr int64_t kMostChannels = 1 << 16;
inline constexpr int64_t kMostBlocks = 256;

struct Checkpoint {
  // Saved by timm, and not by transformers.
  bool from_timm;
  // timm's "architecture", or the "model_type" of transformers.
  std::string type;
  Config& config;
  Weights& weights;
  Preprocessing preprocessing;
};

// A loader reads its options, calls config.Finish(), and then reads the weights.
absl::StatusOr<std::unique_ptr<Network>> LoadResNet(Checkpoint& checkpoint, Context& context);
absl::StatusOr<std::unique_ptr<Network>> LoadVisionTransformer(Checkpoint& checkpoint,
                                                               Context& context);

// NAME.weight, which has `shape`, and NAME.bias.
absl::StatusOr<Affine> ReadAffine(Weights& weights, const std::string& name, at::IntArrayRef shape);

// Calls load(index) for each index below `count`, on the job's threads.
absl::Status LoadInParallel(int64_t count, absl::FunctionRef<absl::Status(int64_t)> load,
                            Context& context);

// The batch that Network::Run was given, to read only.
inline at::Tensor BatchTensor(std::span<const float> batch, const Network::Outline& outline) {
  const Size size = outline.preprocessing.crop;
  return at::from_blob(const_cast<float*>(batch.data()),
                       {outline.batch_size, size.height, size.width, 3});
}

// Copies the wanted layers out as a pass goes by them.
class Recorder {
 public:
  explicit Recorder(Features features) : unfilled_(std::move(features)) {}

  bool Wants(std::string_view layer) const { return unfilled_.contains(layer); }
  bool Done() const { return unfilled_.empty(); }

  // Takes the layer's `values` for the batch's next images, and flattens each image's in the order
  // of their dimensions.
  void Offer(std::string_view layer, const at::Tensor& values) {
    const auto wanted = unfilled_.find(layer);
    if (wanted == unfilled_.end()) return;
    std::span<float>& out = wanted->second;
    const at::Tensor kept = values.slice(0, 0, out.size() / (values.numel() / values.size(0)));
    at::from_blob(out.data(), kept.sizes()).copy_(kept);
    out = out.subspan(kept.numel());
    if (out.empty()) unfilled_.erase(wanted);
  }

 private:
  Features unfilled_;
};

}  // namespace likeness::embedding
