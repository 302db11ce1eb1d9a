// Ops on feature maps.
#include "common/ops/onednn.h"
#include "common/ops/portable.h"
#include "common/ops/winograd_convolution.h"

namespace likeness {
namespace {

constexpr auto kInference = dnnl::prop_kind::forward_inference;

// oneDNN lists dimensions as [image, channel, y, x], however they are laid out. Its kernels get
// one image at a time.
Layout ChannelsLast(at::IntArrayRef shape) {
  return {{1, shape[3], shape[1], shape[2]},
          dnnl::memory::data_type::f32,
          dnnl::memory::format_tag::nhwc};
}

at::Tensor BorrowOutput(const at::Tensor& input, at::IntArrayRef planned, Workspace& workspace) {
  return BorrowTensor({input.size(0), planned[1], planned[2], planned[3]}, workspace);
}

class DirectConvolution : public Op {
 public:
  DirectConvolution(const Affine& affine, at::IntArrayRef input, Sweep sweep, Epilogue epilogue)
      : output_(sweep.Output(input, affine.weight.size(0))),
        padding_(2, sweep.padding),
        kernel_(dnnl::convolution_forward::primitive_desc(
            Cpu(), kInference, dnnl::algorithm::convolution_direct, ChannelsLast(input),
            AnyLayout(affine.weight.sizes().vec()), Strided({output_[3]}), ChannelsLast(output_),
            {sweep.stride, sweep.stride}, padding_, padding_, Attributes(epilogue))),
        weights_(Pack(affine.weight, kernel_.weights_layout())),
        bias_(affine.bias) {}

  int64_t weight_bytes() const override { return kernel_.weights_layout().get_size(); }

 private:
  at::Tensor Run(const at::Tensor& input, const at::Tensor& residual,
                 Workspace& workspace) const override {
    at::Tensor output = residual.defined() ? residual : BorrowOutput(input, output_, workspace);
    for (int64_t image = 0; image < input.size(0); ++image) {
      kernel_.Run({{DNNL_ARG_SRC, input[image].data_ptr()},
                   {DNNL_ARG_WEIGHTS, weights_.get()},
                   {DNNL_ARG_BIAS, bias_.data_ptr()},
                   {DNNL_ARG_DST, output[image].data_ptr()}},
                  workspace);
    }
    return output;
  }

  std::vector<int64_t> output_;
  dnnl::memory::dims padding_;
  Kernel kernel_;
  std::shared_ptr<void> weights_;
  at::Tensor bias_;
};

class MaxPool : public Op {
 public:
  MaxPool(at::IntArrayRef input, Sweep sweep)
      : output_(sweep.Output(input, input[3])),
        kernel_(dnnl::pooling_forward::primitive_desc(
            Cpu(), kInference, dnnl::algorithm::pooling_max, ChannelsLast(input),
            ChannelsLast(output_), {sweep.stride, sweep.stride}, {sweep.size, sweep.size}, {0, 0},
            {sweep.padding, sweep.padding}, {sweep.padding, sweep.padding}, Attributes())) {}

 private:
  at::Tensor Run(const at::Tensor& input, const at::Tensor&, Workspace& workspace) const override {
    at::Tensor output = BorrowOutput(input, output_, workspace);
    for (int64_t image = 0; image < input.size(0); ++image) {
      kernel_.Run(
          {{DNNL_ARG_SRC, input[image].data_ptr()}, {DNNL_ARG_DST, output[image].data_ptr()}},
          workspace);
    }
    return output;
  }

  std::vector<int64_t> output_;
  Kernel kernel_;
};

class Pair : public Op {
 public:
  Pair(OwnedOp first, OwnedOp second) : first_(std::move(first)), second_(std::move(second)) {}

  int64_t weight_bytes() const override { return first_->weight_bytes() + second_->weight_bytes(); }

 private:
  at::Tensor Run(const at::Tensor& input, const at::Tensor&, Workspace& workspace) const override {
    return (*second_)((*first_)(input, workspace), workspace);
  }

  OwnedOp first_;
  OwnedOp second_;
};

}  // namespace

std::vector<int64_t> Sweep::Output(at::IntArrayRef input, int64_t channels) const {
  const auto after = [&](int64_t side) { return (side + 2 * padding - size) / stride + 1; };
  return {input[0], after(input[1]), after(input[2]), channels};
}

OwnedOp MakeConvolution(const Affine& kernel, at::IntArrayRef input, Sweep sweep,
                        Epilogue epilogue) {
  if (portable::Wanted()) return portable::MakeConvolution(kernel, sweep, epilogue);
  if (sweep.size == 1 && sweep.stride == 1 && sweep.padding == 0) {
    return MakeLinear({kernel.weight.flatten(1), kernel.bias}, epilogue);
  }
  if (epilogue.activation == Activation::kRelu && SuitsWinograd(kernel, input, sweep)) {
    return MakeWinogradConvolution(kernel,
                                   epilogue.adds_residual ? TileEnd::kAdded : TileEnd::kStored);
  }
  return std::make_unique<DirectConvolution>(kernel, input, sweep, epilogue);
}

OwnedOp MakePooledConvolution(const Affine& kernel, at::IntArrayRef input, Sweep sweep,
                              Sweep pool) {
  if (!portable::Wanted() && pool == Sweep{2, 2} && SuitsWinograd(kernel, input, sweep)) {
    return MakeWinogradConvolution(kernel, TileEnd::kPooled);
  }
  return std::make_unique<Pair>(
      MakeConvolution(kernel, input, sweep, {.activation = Activation::kRelu}),
      MakeMaxPool(sweep.Output(input, kernel.weight.size(0)), pool));
}

OwnedOp MakeMaxPool(at::IntArrayRef input, Sweep sweep) {
  if (portable::Wanted()) return portable::MakeMaxPool(sweep);
  return std::make_unique<MaxPool>(input, sweep);
}

}  // namespace likeness
