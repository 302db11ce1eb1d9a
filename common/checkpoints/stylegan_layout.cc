#include "common/checkpoints/stylegan_layout.h"

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "common/checkpoints/tensor_index.h"
#include "common/checkpoints/weights.h"
#include "common/errors/wording.h"

namespace likeness {
namespace {

constexpr std::string_view kConstant = "input.input";
constexpr char kMeanW[] = "latent_avg";
constexpr int kMostLevels = 9;  // From 4 to 1024 pixels.
constexpr int64_t kMostWidth = 4096;
constexpr double kMappingRate = 0.01;

// A part of a tensor's name that gives another network away. The first that is found counts.
constexpr std::pair<std::string_view, std::string_view> kRelatives[] = {
    {"synthesis.input.freqs", "It holds a StyleGAN3, which is another network."},
    {"synthesis.b4.const", "It holds a StyleGAN2 under the names of NVIDIA's own code."},
    {"progression.", "It holds a first-generation StyleGAN, which is another network."},
    {"g_synthesis.", "It holds a first-generation StyleGAN, which is another network."},
    {"final_linear.", "It holds a discriminator, which draws nothing."},
    {"b4.out.", "It holds a discriminator, which draws nothing."},
    {"styles.0.convs.", "It holds an encoder without its decoder."},
};

absl::Status NoGenerator(const TensorIndex& index) {
  constexpr std::string_view kRemedy =
      " Give a StyleGAN2 generator in the layout of rosinality's stylegan2-pytorch (its "
      "\"g_ema\"), or a whole e4e checkpoint.";
  std::vector<std::string> names;
  for (const auto& [name, tensor] : index) names.push_back(name);
  for (const auto& [part, what] : kRelatives) {
    const auto has_it = [&](const std::string& name) { return name.find(part) != name.npos; };
    if (std::ranges::any_of(names, has_it)) return BadInput(what, kRemedy);
  }
  return BadInput("It has no tensor ", Quoted(kConstant), ", but ", QuotedList(names, 3), ".",
                  kRemedy);
}

// What the names of the generator's tensors start with, such as "decoder.".
absl::StatusOr<std::string> FindPrefix(const TensorIndex& index) {
  std::vector<std::string> prefixes;
  for (const auto& [name, tensor] : index) {
    if (!("." + name).ends_with(absl::StrCat(".", kConstant))) continue;
    prefixes.push_back(name.substr(0, name.size() - kConstant.size()));
  }
  if (prefixes.empty()) return NoGenerator(index);
  if (prefixes.size() == 1) return prefixes[0];
  if (std::ranges::count(prefixes, "g_ema.") > 0) return "g_ema.";
  return BadInput("It holds several generators: ", QuotedList(prefixes),
                  ". Save the one that you mean alone.");
}

class Reader {
 public:
  Reader(Weights& weights, std::string file, std::string prefix)
      : weights_(weights), file_(std::move(file)), prefix_(std::move(prefix)) {}

  absl::StatusOr<StyleGan> ReadAll() {
    ASSIGN_OR_RETURN(units_, SizeOf("style.1.weight", 0));
    ASSIGN_OR_RETURN(const int64_t channels, SizeOf(std::string(kConstant), 1));
    ASSIGN_OR_RETURN(const int64_t colours, SizeOf("to_rgb1.conv.weight", 1));
    if (colours != 3) {
      return BadInput(file_, ": Its images have ", colours,
                      " channels, where Likeness draws red, green and blue.");
    }
    for (int i = 1; HasAny("style.", i, {".weight", ".bias"}); ++i) {
      ASSIGN_OR_RETURN(gan_.mapping.emplace_back(),
                       ReadDense(absl::StrCat("style.", i), units_, kMappingRate));
    }
    ASSIGN_OR_RETURN(const at::Tensor constant, Read(std::string(kConstant), {1, channels, 4, 4}));
    gan_.constant = constant[0];
    RETURN_IF_ERROR(AddLayer("conv1", channels, channels));
    RETURN_IF_ERROR(AddColours("to_rgb1"));
    for (int i = 0; HasAny("convs.", 2 * i, {".conv.weight", ".activate.bias"}); ++i) {
      RETURN_IF_ERROR(AddLevel(i));
    }
    RETURN_IF_ERROR(ReadNoise());
    RETURN_IF_ERROR(ReadMeanW());
    RETURN_IF_ERROR(weights_.CheckAllRead());
    return std::move(gan_);
  }

 private:
  bool HasAny(std::string_view start, int number, std::initializer_list<const char*> ends) const {
    return std::ranges::any_of(
        ends, [&](auto end) { return weights_.Has(absl::StrCat(prefix_, start, number, end)); });
  }
  absl::StatusOr<at::Tensor> Read(const std::string& name, at::IntArrayRef shape) {
    return weights_.Read(prefix_ + name, shape);
  }
  template <typename... Pieces>
  absl::Status Fault(const std::string& name, const Pieces&... pieces) const {
    return BadInput(file_, ": The tensor ", Quoted(name), " ", pieces...);
  }

  absl::StatusOr<int64_t> SizeOf(const std::string& name, size_t axis) const {
    const auto shape = weights_.Shape(prefix_ + name);
    if (!shape) return Fault(prefix_ + name, "is missing. Is this a whole StyleGAN2 generator?");
    if (axis < shape->size() && (*shape)[axis] > 0 && (*shape)[axis] <= kMostWidth) {
      return (*shape)[axis];
    }
    return Fault(prefix_ + name, "has the shape [", absl::StrJoin(*shape, ", "),
                 "], which is not that of a StyleGAN2 of up to ", kMostWidth, " channels.");
  }

  absl::StatusOr<Affine> ReadDense(const std::string& name, int64_t outputs, double rate) {
    ASSIGN_OR_RETURN(const at::Tensor weight, Read(name + ".weight", {outputs, units_}));
    ASSIGN_OR_RETURN(const at::Tensor bias, Read(name + ".bias", {outputs}));
    return Affine{weight.mul(rate / std::sqrt(units_)), bias.mul(rate)};
  }

  absl::StatusOr<ModulatedLayer> ReadModulated(const std::string& name, int64_t inputs,
                                               int64_t outputs, int64_t window) {
    ModulatedLayer layer;
    ASSIGN_OR_RETURN(const at::Tensor weight,
                     Read(name + ".conv.weight", {1, outputs, inputs, window, window}));
    layer.weight = weight[0].div(std::sqrt(inputs * window * window));
    ASSIGN_OR_RETURN(layer.style, ReadDense(name + ".conv.modulation", inputs, 1));
    return layer;
  }

  absl::Status AddLayer(const std::string& name, int64_t inputs, int64_t outputs) {
    ASSIGN_OR_RETURN(ModulatedLayer layer, ReadModulated(name, inputs, outputs, 3));
    ASSIGN_OR_RETURN(layer.bias, Read(name + ".activate.bias", {outputs}));
    ASSIGN_OR_RETURN(const at::Tensor strength, Read(name + ".noise.weight", {1}));
    layer.noise_strength = strength.item<float>();
    gan_.layers.push_back(std::move(layer));
    return absl::OkStatus();
  }

  absl::Status AddColours(const std::string& name) {
    ASSIGN_OR_RETURN(ModulatedLayer layer,
                     ReadModulated(name, gan_.layers.back().weight.size(0), 3, 1));
    ASSIGN_OR_RETURN(const at::Tensor bias, Read(name + ".bias", {1, 3, 1, 1}));
    layer.bias = bias.flatten();
    gan_.colours.push_back(std::move(layer));
    return absl::OkStatus();
  }

  absl::Status AddLevel(int i) {
    if (gan_.colours.size() == kMostLevels) {
      return BadInput(file_, ": Its images are larger than 1024 px, the most that Likeness draws.");
    }
    const std::string doubling = absl::StrCat("convs.", 2 * i);
    const std::string colours = absl::StrCat("to_rgbs.", i);
    ASSIGN_OR_RETURN(const int64_t channels, SizeOf(doubling + ".conv.weight", 1));
    RETURN_IF_ERROR(AddLayer(doubling, gan_.layers.back().weight.size(0), channels));
    RETURN_IF_ERROR(AddLayer(absl::StrCat("convs.", 2 * i + 1), channels, channels));
    RETURN_IF_ERROR(AddColours(colours));
    RETURN_IF_ERROR(CheckFilter(doubling + ".conv.blur.kernel"));
    return CheckFilter(colours + ".upsample.kernel");
  }

  // It is a constant, so a file of parameters alone may do without it.
  absl::Status CheckFilter(const std::string& name) {
    if (!weights_.Has(prefix_ + name)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const at::Tensor filter, Read(name, {4, 4}));
    const at::Tensor taps = at::tensor({0.25f, 0.75f, 0.75f, 0.25f});
    if (filter.allclose(taps.outer(taps))) return absl::OkStatus();
    return Fault(prefix_ + name, "is not the filter [1, 3, 3, 1], the only one that Likeness has.");
  }

  absl::Status ReadNoise() {
    bool has_any = false;
    for (int i = 0; i < std::ssize(gan_.layers); ++i) has_any |= HasAny("noises.noise_", i, {""});
    for (int i = 0; has_any && i < std::ssize(gan_.layers); ++i) {
      const int64_t side = SideOfLayer(i);
      ASSIGN_OR_RETURN(const at::Tensor noise,
                       Read(absl::StrCat("noises.noise_", i), {1, 1, side, side}));
      gan_.layers[i].noise = noise[0][0];
    }
    return absl::OkStatus();
  }

  // e4e repeats it for each row.
  absl::Status ReadMeanW() {
    const auto shape = weights_.Shape(kMeanW);
    if (!shape) return absl::OkStatus();
    ASSIGN_OR_RETURN(const at::Tensor mean, weights_.Read(kMeanW, *shape));
    if (shape->empty() || shape->back() != units_ || mean.numel() == 0) {
      return Fault(kMeanW, "has the shape [", absl::StrJoin(*shape, ", "),
                   "], where the generator's latents have ", units_, " units.");
    }
    gan_.mean_w = mean.reshape({-1, units_}).to(at::kDouble).mean(0).to(at::kFloat);
    return absl::OkStatus();
  }

  Weights& weights_;
  const std::string file_;
  const std::string prefix_;
  int64_t units_ = 0;
  StyleGan gan_;
};

}  // namespace

absl::StatusOr<StyleGan> ReadStyleGan(const ModelFiles& files, Context& context) {
  KeepWorkOnThisThread();
  ASSIGN_OR_RETURN(const std::string file, FindWeightsFile(files));
  ASSIGN_OR_RETURN(const TensorIndex index, ReadTensorIndex(files, file));
  const absl::StatusOr<std::string> prefix = FindPrefix(index);
  RETURN_IF_ERROR(Within(file, prefix.status()));
  ASSIGN_OR_RETURN(const auto weights, OpenWeights(files, file, Missing::kIsCounted));
  double bytes = 0;
  for (const auto& [name, tensor] : index) {
    if (!name.starts_with(*prefix) && name != kMeanW) {
      weights->Skip("^" + name);
      continue;
    }
    double own = sizeof(float);
    for (const int64_t size : tensor.shape) own *= size;
    bytes += own;
  }
  RETURN_IF_ERROR(context.RequireMemory(2 * bytes, "The generator"));
  return Reader(*weights, file, *prefix).ReadAll();
}

}  // namespace likeness
