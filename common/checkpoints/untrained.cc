#include "common/checkpoints/untrained.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/special_ndtri.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "absl/strings/match.h"
#include "common/checkpoints/fresh_tensor.h"
#include "common/compute/random.h"
#include "common/data/digest.h"

namespace likeness {
namespace {

// Published numbers depend on these, and on all of Draw.
constexpr int kLevelBits = 16;
constexpr int64_t kLevels = 1 << kLevelBits;
constexpr int64_t kBlockValues = 3 << 16;

struct Distribution {
  enum Form { kConstant, kNormal, kUniform } form;
  double scale;  // The constant, the standard deviation or the bound.
};

Distribution Constant(double value) { return {Distribution::kConstant, value}; }
Distribution Normal(double deviation) { return {Distribution::kNormal, deviation}; }
Distribution PyTorchDefault(at::IntArrayRef shape) {
  return {Distribution::kUniform, 1 / std::sqrt(c10::multiply_integers(shape.slice(1)))};
}
// He et al. (2015).
Distribution KaimingFanOut(at::IntArrayRef kernel) {
  return Normal(std::sqrt(2 / static_cast<double>(kernel[0] * kernel[2] * kernel[3])));
}

// Each value is one of these equally likely quantiles. Looking it up is several times faster than
// computing it, and no processor's own logarithm or cosine can change a bit.
const float* Levels(Distribution::Form form) {
  static const at::Tensor kMiddles = at::arange(kLevels, at::kDouble).add(0.5).div(kLevels);
  static const at::Tensor kNormal = at::special_ndtri(kMiddles).to(at::kFloat);
  static const at::Tensor kUniform = kMiddles.mul(2).sub(1).to(at::kFloat);
  return (form == Distribution::kNormal ? kNormal : kUniform).const_data_ptr<float>();
}

absl::StatusOr<at::Tensor> Draw(Distribution distribution, int64_t seed, const std::string& name,
                                at::IntArrayRef shape, Context& context) {
  const at::Tensor tensor = FreshTensor(shape);
  if (distribution.form == Distribution::kConstant) return tensor.fill_(distribution.scale);
  const RandomPurpose purpose{std::stoull(DigestOf(name).substr(0, 16), nullptr, 16)};
  const float* levels = Levels(distribution.form);
  const auto scale = static_cast<float>(distribution.scale);
  float* values = tensor.data_ptr<float>();
  const int64_t count = tensor.numel();
  const auto draw_block = [&](int64_t block, int) {
    RandomStream random(seed, purpose, block);
    const int64_t end = std::min(count, (block + 1) * kBlockValues);
    for (int64_t i = block * kBlockValues; i < end;) {
      auto bits = static_cast<int64_t>(random.Fraction() * 0x1p48);
#pragma GCC unroll 3
      for (int part = 0; part < 3 && i < end; ++part, bits >>= kLevelBits) {
        values[i++] = scale * levels[bits & (kLevels - 1)];
      }
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(context.ParallelFor((count + kBlockValues - 1) / kBlockValues, draw_block));
  return tensor;
}

// What the rules take from a configuration.
struct Settings {
  double deviation = 0.02;
  double factor = 1;
  double layer_scale = 1;
  double blocks = 12;
};

Settings ReadSettings(Initialisation rule, bool images, Config& config) {
  Settings settings;
  const auto read = [&](const std::string& key, double& value) {
    value = config.Number(key, value);
  };
  read("initializer_range", settings.deviation);
  read("initializer_factor", settings.factor);
  read("layerscale_value", settings.layer_scale);
  if (rule == Initialisation::kGpt2) read("n_layer", settings.blocks);
  if (rule == Initialisation::kClip) {
    const std::string tower = images ? "vision" : "text";
    if (images) read("vision_config.initializer_range", settings.deviation);
    if (!images) settings.deviation = Settings().deviation;  // The text tower's ignores the option.
    read(config.Has("model_cfg.embed_dim") ? "model_cfg." + tower + "_cfg.layers"
         : config.Has("num_hidden_layers") ? "num_hidden_layers"
                                           : tower + "_config.num_hidden_layers",
         settings.blocks);
  }
  return settings;
}

// By the names of transformers, and then those of open_clip.
double ClipDeviation(std::string_view name, at::IntArrayRef shape, const Settings& settings) {
  const auto has = [&](auto... parts) { return (absl::StrContains(name, parts) || ...); };
  const auto first = static_cast<double>(shape.front());
  const auto last = static_cast<double>(shape.back());
  if (has("class_embedding")) return 1 / std::sqrt(last);
  if (has("embedding", "conv1")) return settings.deviation;
  if (has("q_proj", "k_proj", "v_proj", "in_proj"))
    return 1 / std::sqrt(2 * settings.blocks * last);
  if (has("fc1", "c_fc")) return 1 / std::sqrt(2 * last);
  if (has("fc2", "c_proj")) return 1 / std::sqrt(2 * settings.blocks * first);
  // The projections. open_clip's last are bare matrices, with their inputs first.
  return 1 / std::sqrt(name.ends_with(".weight") ? last : first);
}

class UntrainedWeights : public Weights {
 public:
  UntrainedWeights(Initialisation rule, int64_t seed, Settings settings, Context& context)
      : rule_(rule), seed_(seed), settings_(settings), context_(context) {}

  std::optional<std::vector<int64_t>> Shape(const std::string&) const override { return {}; }
  absl::StatusOr<at::Tensor> Read(const std::string& name, at::IntArrayRef shape) override {
    return Draw(Choose(name, shape), seed_, name, shape, context_);
  }
  void Skip(std::string_view) override {}
  absl::Status CheckAllRead() const override { return absl::OkStatus(); }

 private:
  Distribution Choose(const std::string& name, at::IntArrayRef shape) {
    const std::string layer = name.substr(0, name.rfind('.'));
    const std::lock_guard lock(mutex_);
    if (name.ends_with("bias")) return biases_.contains(layer) ? biases_[layer] : Constant(0);
    if (name.ends_with(".running_mean") || name.ends_with(".beta")) return Constant(0);
    if (name.ends_with(".lambda1")) return Constant(settings_.layer_scale);
    if (shape.size() < 2 && !name.ends_with("class_embedding")) return Constant(1);  // A norm's.
    const Distribution distribution = OfMatrix(name, shape);
    if (distribution.form == Distribution::kUniform) biases_[layer] = distribution;
    return distribution;
  }

  Distribution OfMatrix(const std::string& name, at::IntArrayRef shape) const {
    // A step of a sentence model, in a folder of its own.
    if (absl::StrContains(name, '/')) return PyTorchDefault(shape);
    const bool kernel = shape.size() == 4;
    switch (rule_) {
      case Initialisation::kPyTorch:
        return PyTorchDefault(shape);
      case Initialisation::kVgg:
        return kernel ? KaimingFanOut(shape) : Normal(0.01);
      case Initialisation::kResNet:
        return kernel ? KaimingFanOut(shape) : PyTorchDefault(shape);
      case Initialisation::kResMem:
        return kernel && name.starts_with("features.") ? KaimingFanOut(shape)
                                                       : PyTorchDefault(shape);
      case Initialisation::kClip:
        return Normal(settings_.factor * ClipDeviation(name, shape, settings_));
      default:
        const bool shrunk = rule_ == Initialisation::kGpt2 && name.ends_with("c_proj.weight");
        return Normal(settings_.deviation / (shrunk ? std::sqrt(2 * settings_.blocks) : 1));
    }
  }

  const Initialisation rule_;
  const int64_t seed_;
  const Settings settings_;
  Context& context_;
  std::mutex mutex_;
  std::map<std::string, Distribution> biases_;  // Those that are not zero, by their layers.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Weights>> MakeUntrainedWeights(Initialisation rule, int64_t seed,
                                                              bool images, Config& config,
                                                              Context& context) {
  if (rule == Initialisation::kNone) return BadInput("It cannot be had untrained.");
  return std::make_unique<UntrainedWeights>(rule, seed, ReadSettings(rule, images, config),
                                            context);
}

}  // namespace likeness
