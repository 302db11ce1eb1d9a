#include "services/embedding/networks/image/plain_layers.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>
#include <utility>

#include "services/embedding/networks/image/batch_norm.h"

namespace likeness::embedding {
namespace {

// Larger feature maps go through their layers one image at a time, which keeps them in the cache.
// The later layers, whose weights outweigh their maps, take the whole batch.
constexpr int64_t kMostBatchedPositions = 800;

// The same convolution in one group: each output has zeros for the other groups' inputs.
at::Tensor Ungrouped(const at::Tensor& weight, int64_t groups) {
  std::vector<at::Tensor> parts = weight.chunk(groups);
  const int64_t inputs = weight.size(1);
  for (int64_t group = 0; group < groups; ++group) {
    parts[group] = at::constant_pad_nd(parts[group],
                                       {0, 0, 0, 0, group * inputs, (groups - 1 - group) * inputs});
  }
  return at::cat(parts);
}

// PyTorch's LocalResponseNorm(5): x / (1 + 0.0001 × the mean square of five channels)^¾.
at::Tensor NormaliseResponses(const at::Tensor& x) {
  const at::Tensor squares = at::constant_pad_nd(x.square(), {2, 2});
  at::Tensor sum = squares.narrow(3, 0, x.size(3));
  for (int64_t shift = 1; shift < 5; ++shift) sum = sum.add(squares.narrow(3, shift, x.size(3)));
  const at::Tensor root = sum.mul(1e-4 / 5).add(1).rsqrt();
  return x.mul(root).mul(root.sqrt());
}

std::string BeforeRelu(const std::string& layer) { return layer + "_linear"; }

}  // namespace

absl::Status ConvolutionStack::Step::Load(Weights& weights) {
  const int64_t size = design.sweep.size;
  ASSIGN_OR_RETURN(
      Affine kernel,
      ReadAffine(weights, design.tensor, {design.channels, input[3] / design.groups, size, size}));
  if (design.groups > 1) kernel.weight = Ungrouped(kernel.weight, design.groups);
  if (!design.batch_norm.empty()) {
    ASSIGN_OR_RETURN(kernel, FoldBatchNorm(weights, design.batch_norm, kernel));
  }
  op = design.pool
           ? MakePooledConvolution(kernel, input, design.sweep, *design.pool)
           : MakeConvolution(kernel, input, design.sweep, {.activation = Activation::kRelu});
  return absl::OkStatus();
}

absl::Status ConvolutionStack::Load(std::vector<ConvolutionDesign> designs, Weights& weights,
                                    Network::Outline& outline, Context& context) {
  const Size size = outline.preprocessing.crop;
  std::vector<int64_t> shape = {1, size.height, size.width, 3};
  int64_t most_floats = 0;
  for (ConvolutionDesign& design : designs) {
    Step& step = steps_.emplace_back(Step{std::move(design), shape});
    for (const std::optional<Sweep>& sweep : {std::optional(step.design.sweep), step.design.pool}) {
      if (!sweep) continue;
      if (std::min(shape[1], shape[2]) + 2 * sweep->padding < sweep->size) {
        return BadInput("Images of ", size.width, " × ", size.height, " pixels are too small for ",
                        "the layer ", step.design.layer, ".");
      }
      shape = sweep->Output(shape, step.design.channels);
    }
    step.output = shape;
    const bool single =
        !OnDevice::Current().portable &&
        (steps_.size() == 1 || step.input[1] * step.input[2] > kMostBatchedPositions);
    if (single) ++single_steps_;
    const int64_t units = c10::multiply_integers(shape);
    most_floats = std::max(most_floats, units * (single ? 1 : outline.batch_size));
    outline.layers.push_back(
        {step.design.layer,
         absl::StrCat("convolution ", steps_.size(), " after its ReLU",
                      !step.design.pool                  ? ""
                      : step.design.normalises_responses ? ", max pooling and normalisation"
                                                         : " and max pooling"),
         units});
  }
  outline.batch_bytes += 4 * most_floats * int64_t{sizeof(float)};
  // The largest first, so that the threads end together.
  const auto load = [&](int64_t i) { return steps_[steps_.size() - 1 - i].Load(weights); };
  RETURN_IF_ERROR(LoadInParallel(std::ssize(steps_), load, context));
  for (const Step& step : steps_) outline.weight_bytes += step.op->weight_bytes();
  return absl::OkStatus();
}

std::vector<int64_t> ConvolutionStack::OutputShape() const {
  const std::vector<int64_t>& shape = steps_.back().output;
  return {shape[3], shape[1], shape[2]};
}

at::Tensor ConvolutionStack::Run(std::span<const Step> steps, at::Tensor x, Recorder& recorder,
                                 Workspace& workspace) {
  for (const Step& step : steps) {
    if (recorder.Done()) break;
    x = (*step.op)(x, workspace);
    if (step.design.normalises_responses) x = NormaliseResponses(x);
    recorder.Offer(step.design.layer, x.permute({0, 3, 1, 2}));
  }
  return x;
}

at::Tensor ConvolutionStack::Pass(Batch batch, Recorder& recorder, Workspace& workspace) const {
  const std::span<const Step> steps = steps_;
  const Size size = {steps[0].input[2], steps[0].input[1]};
  at::Tensor maps = PassOneByOne(batch, size, recorder, workspace, [&](at::Tensor image) {
    return Run(steps.first(single_steps_), std::move(image), recorder, workspace);
  });
  if (recorder.Done()) return {};
  return Run(steps.subspan(single_steps_), std::move(maps), recorder, workspace)
      .permute({0, 3, 1, 2})
      .flatten(1);
}

absl::Status DenseStack::Load(std::vector<DenseDesign> designs, int64_t inputs, Weights& weights,
                              Network::Outline& outline, Context& context) {
  designs_ = std::move(designs);
  ops_.resize(designs_.size());
  const auto load = [&](int64_t i) -> absl::Status {
    const DenseDesign& design = designs_[i];
    std::vector<int64_t> shape = design.kernel_shape;
    if (shape.empty()) shape = {i == 0 ? inputs : designs_[i - 1].units};
    shape.insert(shape.begin(), design.units);
    ASSIGN_OR_RETURN(const Affine affine, ReadAffine(weights, design.tensor, shape));
    ops_[i] = MakeLinear({affine.weight.flatten(1), affine.bias});
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(LoadInParallel(std::ssize(ops_), load, context));
  for (const OwnedOp& op : ops_) outline.weight_bytes += op->weight_bytes();
  for (const DenseDesign& design : designs_) {
    const std::string what = "the fully connected layer " + design.layer;
    if (design.relu) {
      outline.layers.push_back(
          {BeforeRelu(design.layer), what + " before its ReLU", design.units, false});
    }
    outline.layers.push_back(
        {design.layer, what + (design.relu ? " after its ReLU" : ", unaltered"), design.units});
  }
  return absl::OkStatus();
}

at::Tensor DenseStack::Pass(at::Tensor x, Recorder& recorder, Workspace& workspace) const {
  for (size_t i = 0; i < ops_.size() && !recorder.Done(); ++i) {
    x = (*ops_[i])(designs_[i].follows_dropout ? recorder.Dropout(x) : x, workspace);
    if (designs_[i].relu) {
      recorder.Offer(BeforeRelu(designs_[i].layer), x);
      x = x.relu();
    }
    recorder.Offer(designs_[i].layer, x);
  }
  return x;
}

}  // namespace likeness::embedding
