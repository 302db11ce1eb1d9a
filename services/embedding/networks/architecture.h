// What an architecture is written against. To add one, write a file like image/resnet.cc, declare
// its loader here, and list it in the table of load.cc.
//
// The same code runs on any device and in training. So it uses the operations of ops.h and ATen's,
// never a tensor's address, and changes no tensor in place except through an Op's residual.
#pragma once

#include <memory>
#include <string_view>

#include "common/checkpoints/config.h"
#include "common/checkpoints/weights.h"
#include "common/ops/device.h"
#include "common/ops/ops.h"
#include "services/embedding/networks/load.h"
#include "services/embedding/networks/recorder.h"

namespace likeness::embedding {

inline constexpr int64_t kMostChannels = 1 << 16;
inline constexpr int64_t kMostBlocks = 256;

struct Checkpoint {
  // The configuration is in timm's form, and not in that of transformers.
  bool from_timm;
  // timm's "architecture", or the "model_type" of transformers.
  std::string type;
  Config& config;
  Weights& weights;
  const ModelFiles& files;
  const LoadOptions& options;
  Preprocessing preprocessing;  // For images.
};

// A loader reads its options, calls config.Finish(), and then reads the weights.
using Loader = absl::StatusOr<std::unique_ptr<Network>>(Checkpoint& checkpoint, Context& context);

Loader LoadAlexNetOrVgg;
Loader LoadBert;
Loader LoadClipText;
Loader LoadGpt;
Loader LoadResMem;
Loader LoadResNet;
Loader LoadVisionTransformer;

// NAME.weight, which has `shape`, and NAME.bias.
absl::StatusOr<Affine> ReadAffine(Weights& weights, const std::string& name, at::IntArrayRef shape);

// Calls load(index) for each index below `count`, on the job's threads.
absl::Status LoadInParallel(int64_t count, absl::FunctionRef<absl::Status(int64_t)> load,
                            Context& context);

// The batch's images as [image, y, x, channel], and then zeros up to `count` images.
at::Tensor StackImages(Batch batch, int64_t count, Size size, Workspace& workspace);

// Takes the images through `run` one at a time, which keeps large feature maps in the cache.
// Returns their maps as one batch, unless the recorder is done.
at::Tensor PassOneByOne(Batch batch, Size size, const Recorder& recorder, Workspace& workspace,
                        absl::FunctionRef<at::Tensor(at::Tensor image)> run);

// A layer's [stimulus, unit] as a tensor, for one that a pass offers all at once, without padding.
at::Tensor OutputOf(const Network& network, std::string_view layer, Batch batch,
                    Workspace& workspace);

}  // namespace likeness::embedding
