// Ops on any number of rows of channels: the positions of a map, or tokens with no padding.
#include <algorithm>
#include <bit>
#include <utility>

#include "common/ops/panel_product.h"
#include "common/ops/portable.h"
#include "common/ops/text_kernels.h"

namespace likeness {
namespace {

int64_t RowsOf(const at::Tensor& tensor) { return tensor.numel() / tensor.size(-1); }

// The workspace keeps a buffer for each size that outgrows the others, so there must be few sizes.
int64_t RoundedUp(int64_t count) { return std::bit_ceil<uint64_t>(count); }

// A row of `width` for each of the input's.
at::Tensor BorrowRows(const at::Tensor& input, int64_t width, Workspace& workspace) {
  std::vector<int64_t> shape = input.sizes().vec();
  shape.back() = width;
  const int64_t rows = RowsOf(input);
  return BorrowTensor({RoundedUp(rows), width}, workspace).narrow(0, 0, rows).view(shape);
}

// The weights are [slab of inputs, panel, input, column]. A panel stays in the second cache while a
// block of rows goes by, and its sums are finished while they are there too.
class Linear : public Op {
 public:
  Linear(const Affine& affine, Epilogue epilogue)
      : outputs_(affine.weight.size(0)),
        inputs_(affine.weight.size(1)),
        columns_((outputs_ + kPanelColumns - 1) / kPanelColumns * kPanelColumns),
        weights_(AllocateBuffer(inputs_ * columns_ * sizeof(float))),
        bias_(affine.bias),
        epilogue_(epilogue) {
    const at::Tensor weight = affine.weight.contiguous();
    ForEachPanel([&](float* panel, int64_t input, int64_t depth, int64_t column, int64_t count) {
      PackPanel(weight.data_ptr<float>() + column * inputs_ + input, inputs_, count, depth, panel);
    });
  }

  int64_t weight_bytes() const override { return inputs_ * columns_ * sizeof(float); }

 private:
  static constexpr int64_t kSlabInputs = 768;
  static constexpr int64_t kBlockRows = 288;

  template <typename Visit>
  void ForEachPanel(Visit visit) const {
    float* panel = static_cast<float*>(weights_.get());
    for (int64_t input = 0; input < inputs_; input += kSlabInputs) {
      const int64_t depth = std::min(kSlabInputs, inputs_ - input);
      for (int64_t column = 0; column < outputs_; column += kPanelColumns) {
        visit(panel, input, depth, column, std::min(kPanelColumns, outputs_ - column));
        panel += depth * kPanelColumns;
      }
    }
  }

  at::Tensor Run(const at::Tensor& input, const at::Tensor& residual,
                 Workspace& workspace) const override {
    const int64_t rows = RowsOf(input);
    at::Tensor output = residual.defined() ? residual : BorrowRows(input, outputs_, workspace);
    // With one slab, every panel's sums take the same place.
    const bool one_slab = inputs_ <= kSlabInputs;
    const std::shared_ptr<void> scratch =
        workspace.Borrow(kBlockRows * (one_slab ? kPanelColumns : columns_) * sizeof(float));
    const float* const bias = bias_.data_ptr<float>();
    const int64_t blocks = (rows + kBlockRows - 1) / kBlockRows;
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t top = rows * block / blocks;
      const int64_t height = rows * (block + 1) / blocks - top;
      const float* const from = input.data_ptr<float>() + top * inputs_;
      float* const to = output.data_ptr<float>() + top * outputs_;
      ForEachPanel([&](float* panel, int64_t first, int64_t depth, int64_t column, int64_t count) {
        float* const sums = static_cast<float*>(scratch.get()) + (one_slab ? 0 : column * height);
        MultiplyByPanels(
            {from + first, height, depth, panel, kPanelColumns, sums, first > 0, inputs_});
        if (first + depth < inputs_) return;
        FinishPanel(sums, height, count, bias + column, epilogue_, to + column, outputs_);
      });
    }
    return output;
  }

  int64_t outputs_;
  int64_t inputs_;
  int64_t columns_;  // The outputs, and zeros up to a whole panel.
  std::shared_ptr<void> weights_;
  at::Tensor bias_;
  Epilogue epilogue_;
};

class LayerNorm : public Op {
 public:
  LayerNorm(Affine affine, double epsilon) : affine_(std::move(affine)), epsilon_(epsilon) {}

 private:
  at::Tensor Run(const at::Tensor& input, const at::Tensor&, Workspace& workspace) const override {
    at::Tensor output = BorrowRows(input, input.size(-1), workspace);
    NormalizeRows(input.data_ptr<float>(), RowsOf(input), input.size(-1),
                  affine_.weight.data_ptr<float>(), affine_.bias.data_ptr<float>(), epsilon_,
                  output.data_ptr<float>());
    return output;
  }

  Affine affine_;
  float epsilon_;
};

class AttentionWithinTexts : public Op {
 public:
  explicit AttentionWithinTexts(TextAttention design) : design_(std::move(design)) {}

 private:
  at::Tensor Run(const at::Tensor& input, const at::Tensor&, Workspace& workspace) const override {
    const auto& [lengths, heads, window, bias] = design_;
    const int64_t width = input.size(1) / 3;
    const int64_t head_width = width / heads;
    at::Tensor output = BorrowRows(input, width, workspace);
    const std::shared_ptr<void> scratch =
        workspace.Borrow(RoundedUp(AttentionScratchBytes(std::ranges::max(lengths), head_width)));
    const float* queries = input.data_ptr<float>();
    float* mixed = output.data_ptr<float>();
    for (const int64_t tokens : lengths) {
      for (int64_t head = 0; head < heads; ++head) {
        const float* level = bias.defined()
                                 ? bias.data_ptr<float>() + head * bias.size(1) + bias.size(1) / 2
                                 : nullptr;
        Attend({queries + head * head_width, tokens, width, head_width, window, level,
                mixed + head * head_width},
               static_cast<float*>(scratch.get()));
      }
      queries += tokens * 3 * width;
      mixed += tokens * width;
    }
    return output;
  }

  TextAttention design_;
};

}  // namespace

OwnedOp MakeLinear(const Affine& affine, Epilogue epilogue) {
  if (portable::Wanted()) return portable::MakeLinear(affine, epilogue);
  return std::make_unique<Linear>(affine, epilogue);
}

OwnedOp MakeLayerNorm(const Affine& affine, double epsilon) {
  if (portable::Wanted()) return portable::MakeLayerNorm(affine, epsilon);
  return std::make_unique<LayerNorm>(affine, epsilon);
}

OwnedOp MakeTextAttention(const TextAttention& design) {
  if (portable::Wanted()) return portable::MakeTextAttention(design);
  return std::make_unique<AttentionWithinTexts>(design);
}

}  // namespace likeness
