#include "services/faces/generator/generator.h"

#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/zeros.h>

#include <list>
#include <mutex>
#include <numbers>

#include "common/checkpoints/stylegan_layout.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "common/models/families.h"
#include "common/models/origin.h"
#include "common/ops/device.h"
#include "services/faces/generator/draws.h"
#include "services/faces/generator/packed.h"
#include "services/faces/generator/traced.h"
#include "services/faces/generator/tuned.h"

namespace likeness::faces {
namespace {

constexpr size_t kMostLoaded = 2;
// Without a stored mean, it is that of so many blocks of so many latents, from a seed of its own.
constexpr int64_t kMeanBlocks = 100;
constexpr int64_t kMeanBlock = 100;
constexpr int64_t kMeanSeed = -1;

StyleGan WithNoise(StyleGan gan) {
  for (int64_t i = 0; i < std::ssize(gan.layers); ++i) {
    if (gan.layers[i].noise.defined()) continue;
    const int64_t side = SideOfLayer(i);
    gan.layers[i].noise = DrawNormal(i, RandomPurpose::kGeneratorNoise, {0, side}, side);
  }
  return gan;
}

class LoadedGenerator : public Generator {
 public:
  explicit LoadedGenerator(const StyleGan& gan)
      : has_noise_(gan.layers[0].noise.defined()),
        gan_(WithNoise(gan)),
        traced_(gan_, ProcessDevice()),
        tuned_(gan_) {
    for (const Affine& layer : gan_.mapping) mapping_.emplace_back(layer.weight);
  }

  int64_t side() const override { return gan_.side(); }
  int64_t rows() const override { return gan_.rows(); }
  int64_t units() const override { return gan_.units(); }
  const StyleGan& weights() const override { return gan_; }

  at::Tensor MapToW(const at::Tensor& z) const override {
    at::Tensor w = z.detach().cpu();
    w = w.mul(w.square().mean(1, true).add(1e-8).rsqrt());
    for (size_t i = 0; i < mapping_.size(); ++i) {
      w = mapping_[i].Times(w).narrow(1, 0, units()).add(gan_.mapping[i].bias);
      w = at::leaky_relu(w, kLeak).mul_(std::numbers::sqrt2);
    }
    return w.to(z.device());
  }

  at::Tensor MeanW() const override {
    if (gan_.mean_w.defined()) return gan_.mean_w;
    std::call_once(averaged_, [this] {
      const at::Tensor sum = at::zeros({units()}, at::kDouble);
      for (int64_t first = 0; first < kMeanBlocks * kMeanBlock; first += kMeanBlock) {
        const at::Tensor z =
            DrawNormal(kMeanSeed, RandomPurpose::kLatents, {first, first + kMeanBlock}, units());
        sum.add_(MapToW(z).to(at::kDouble).sum(0));
      }
      sampled_mean_ = sum.div(kMeanBlocks * kMeanBlock).to(at::kFloat);
    });
    return sampled_mean_;
  }

  at::Tensor Trace(const at::Tensor& latents) const override { return traced_.Trace(latents); }

  std::unique_ptr<Painter> NewPainter() const override {
    return ProcessDevice().portable ? traced_.NewPainter() : tuned_.NewPainter();
  }
  std::unique_ptr<Painter> NewRecorder(std::vector<LayerRecord>& records) const override {
    return tuned_.NewPainter(&records);
  }
  Needs PaintingNeeds(int threads) const override {
    return ProcessDevice().portable ? traced_.PaintingNeeds() : tuned_.PaintingNeeds(threads);
  }

  std::string DescribeNoise() const override {
    return has_noise_ ? "the noise stored in its checkpoint"
                      : "a fixed, seeded noise (its checkpoint stores none)";
  }
  std::string DescribeMean() const override {
    return gan_.mean_w.defined()
               ? "the mean stored in its checkpoint"
               : "the mean of " + Counted(kMeanBlocks * kMeanBlock, "sampled latent");
  }

 private:
  const bool has_noise_;
  const StyleGan gan_;
  const TracedSynthesis traced_;
  const TunedSynthesis tuned_;
  std::vector<PackedMatrix> mapping_;
  mutable std::once_flag averaged_;
  mutable at::Tensor sampled_mean_;
};

absl::StatusOr<std::shared_ptr<const Generator>> Load(const v1::Model& model, Context& context) {
  const bool is_bare = model.architecture().empty() && ConfigurationOf(model) == nullptr;
  if (!IsGenerator(model) && (!is_bare || model.files().empty())) {
    return BadInput(
        "It is no generator. Add one with `likeness models add FILE --architecture stylegan2 "
        "--name NAME`.");
  }
  ASSIGN_OR_RETURN(const StyleGan gan, ReadStyleGan(FilesOf(model, context), context));
  return std::make_shared<LoadedGenerator>(gan);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Generator>> LoadGenerator(const v1::Input& model,
                                                               Context& context) {
  using Entry = std::pair<std::string, std::shared_ptr<const Generator>>;
  static auto* const loaded = new std::list<Entry>;  // The most recently used first.
  static std::mutex mutex;
  KeepWorkOnThisThread();
  const std::string fingerprint = Fingerprint(model.value().model());
  const std::lock_guard lock(mutex);
  if (const auto found = std::ranges::find(*loaded, fingerprint, &Entry::first);
      found != loaded->end()) {
    loaded->splice(loaded->begin(), *loaded, found);
    return found->second;
  }
  const auto generator = Load(model.value().model(), context);
  RETURN_IF_ERROR(Within("Generator " + Quoted(MakeOrigin(model, "").model()), generator.status()));
  loaded->emplace_front(fingerprint, *generator);
  if (loaded->size() > kMostLoaded) loaded->pop_back();
  return *generator;
}

}  // namespace likeness::faces
