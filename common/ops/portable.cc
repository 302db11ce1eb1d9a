#include "common/ops/portable.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/threshold.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

#include "common/ops/tape.h"

namespace likeness::portable {
namespace {

// None of these keeps its result for the backward pass, as relu would, so that may be overwritten.
at::Tensor Activate(const at::Tensor& x, Activation activation) {
  switch (activation) {
    case Activation::kNone:
      break;
    case Activation::kRelu:
      return at::threshold(x, 0, 0);
    case Activation::kGelu:
      return at::gelu(x);
    case Activation::kTanhGelu:
      return at::gelu(x, "tanh");
    case Activation::kQuickGelu:
      return x.mul(x.mul(kQuickGeluSlope).sigmoid());
  }
  return x;
}

bool Learns(const at::Tensor& tensor) { return tensor.defined() && tensor.requires_grad(); }

// The trained parameter that `weight` is, perhaps in another shape; undefined if it is none.
at::Tensor ParameterOf(const at::Tensor& weight) {
  const at::Tensor base = weight.is_view() ? at::Tensor(weight._base()) : weight;
  const bool same = base.numel() == weight.numel() && base.size(0) == weight.size(0) &&
                    base.is_contiguous() && weight.is_contiguous();
  return same && base.is_leaf() && Learns(base) ? base : at::Tensor();
}

class Twin : public Op {
 public:
  // Its tape is null, unless a gradient will be asked for.
  using Function = std::function<at::Tensor(const at::Tensor& input, Tape* tape)>;

  explicit Twin(Function function, const Affine& affine = {}, Activation activation = {})
      : function_(std::move(function)), affine_(affine), activation_(activation) {}

 private:
  at::Tensor Run(const at::Tensor& input, const at::Tensor& residual,
                 Workspace& workspace) const override {
    Tape* const tape = workspace.tape();
    if (tape == nullptr) return Finish(function_(input, nullptr), residual);
    if (const at::Tensor& weight = affine_.weight; weight.defined()) {
      tape->weight_bytes[weight.storage().data()] = weight.nbytes();
    }
    if (Learns(affine_.weight) || Learns(affine_.bias) || Learns(input) || Learns(residual)) {
      // The backward pass needs the input as it is now, and it may be another Op's residual.
      at::Tensor output = Finish(function_(input.clone(), tape), residual);
      tape->graph_bytes += input.nbytes() + output.nbytes();
      return output;
    }
    if (tape->frozen == Tape::Frozen::kComputed) return Finish(function_(input, nullptr), residual);
    at::Tensor output = residual.defined() ? residual : UnsetOutput(input);
    if (tape->frozen == Tape::Frozen::kSpoiled) {
      output.fill_(std::numeric_limits<float>::quiet_NaN());
    }
    return output;
  }

  at::Tensor Finish(const at::Tensor& result, const at::Tensor& residual) const {
    if (!residual.defined()) return Activate(result, activation_).contiguous();
    return residual.copy_(Activate(result.reshape_as(residual).add(residual), activation_));
  }

  // A batch of no images tells the shape for nothing.
  at::Tensor UnsetOutput(const at::Tensor& input) const {
    std::vector<int64_t> shape = function_(input.narrow(0, 0, 0), nullptr).sizes().vec();
    shape[0] = input.size(0);
    return input.new_empty(shape);
  }

  Function function_;
  Affine affine_;
  Activation activation_;
};

// Views between our [image, y, x, channel] and ATen's [image, channel, y, x].
at::Tensor ChannelsFirst(const at::Tensor& map) { return map.permute({0, 3, 1, 2}); }
at::Tensor ChannelsLast(const at::Tensor& map) { return map.permute({0, 2, 3, 1}); }

}  // namespace

OwnedOp MakeConvolution(const Affine& kernel, Sweep sweep, Epilogue epilogue) {
  const auto convolve = [kernel, sweep](const at::Tensor& input, Tape*) {
    return ChannelsLast(
        at::conv2d(ChannelsFirst(input), kernel.weight, kernel.bias, sweep.stride, sweep.padding));
  };
  return std::make_unique<Twin>(convolve, kernel, epilogue.activation);
}

OwnedOp MakeMaxPool(Sweep sweep) {
  return std::make_unique<Twin>([sweep](const at::Tensor& input, Tape*) {
    return ChannelsLast(
        at::max_pool2d(ChannelsFirst(input), sweep.size, sweep.stride, sweep.padding));
  });
}

OwnedOp MakeLinear(const Affine& affine, Epilogue epilogue) {
  const auto multiply = [affine](const at::Tensor& input, Tape* tape) {
    const auto& [weight, bias] = affine;
    const bool thin = tape && tape->keeps_thin_products && input.dim() == 2;
    const at::Tensor parameter = thin ? ParameterOf(weight) : at::Tensor();
    if (!parameter.defined()) return at::linear(input, weight, bias);
    const at::Tensor output = at::linear(input, weight.detach(), bias).requires_grad_();
    tape->thin_products.push_back({parameter, input.detach(), output});
    return output.clone();
  };
  return std::make_unique<Twin>(multiply, affine, epilogue.activation);
}

OwnedOp MakeLayerNorm(const Affine& affine, double epsilon) {
  const auto normalise = [affine, epsilon](const at::Tensor& input, Tape*) {
    return at::layer_norm(input, input.size(-1), affine.weight, affine.bias, epsilon);
  };
  return std::make_unique<Twin>(normalise, affine);
}

OwnedOp MakeAttention(int64_t queries, int64_t heads) {
  return std::make_unique<Twin>([queries, heads](const at::Tensor& input, Tape*) {
    // [Q, K or V, image, head, token, channel].
    const at::Tensor parts =
        input.unflatten(2, {3, heads, input.size(2) / 3 / heads}).permute({2, 0, 3, 1, 4});
    const at::Tensor mixed = at::scaled_dot_product_attention(
        parts[0].narrow(2, 0, queries), parts[1], parts[2], {}, 0, false, /*scale=*/1);
    return mixed.transpose(1, 2).flatten(2);
  });
}

OwnedOp MakeTextAttention(const TextAttention& design) {
  return std::make_unique<Twin>([design](const at::Tensor& input, Tape*) {
    const auto& [lengths, heads, window, bias] = design;
    const int64_t longest = std::ranges::max(lengths);
    const at::Tensor places = at::arange(longest, input.options().dtype(at::kLong));
    const at::Tensor distances = places.unsqueeze(1).sub(places);
    at::Tensor added = input.new_zeros({1, 1, longest, longest});
    if (bias.defined()) {
      added = bias.index_select(1, distances.flatten().add(bias.size(1) / 2))
                  .view({1, heads, longest, longest});
    }
    if (window > 0) {
      added.masked_fill_(distances.lt(0).logical_or(distances.ge(window)),
                         -std::numeric_limits<float>::infinity());
    }
    std::vector<at::Tensor> texts = input.split_with_sizes(lengths);
    for (at::Tensor& text : texts) {
      const int64_t tokens = text.size(0);
      const at::Tensor parts = text.view({1, tokens, 3, heads, -1}).permute({2, 0, 3, 1, 4});
      const at::Tensor mixed = at::scaled_dot_product_attention(
          parts[0], parts[1], parts[2], added.narrow(2, 0, tokens).narrow(3, 0, tokens), 0, false,
          /*scale=*/1);
      text = mixed[0].transpose(0, 1).flatten(1);
    }
    return at::cat(texts);
  });
}

}  // namespace likeness::portable
