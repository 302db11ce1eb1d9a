// The operations that networks are built from, and all that they know of the processor.
//
// Tensors are float32 and contiguous, with channels last: [image, y, x, channel] or
// [image, token, channel]. An Op runs on the calling thread alone, and its arithmetic never
// depends on the thread count or on the other images of a batch. Ops are thread-safe.
// A failure, such as a lack of memory, is an exception.
#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <vector>

#include "common/ops/workspace.h"

namespace likeness {

// Call it on a thread before that thread makes or runs an Op or calls ATen.
void KeepWorkOnThisThread();

at::Tensor BorrowTensor(at::IntArrayRef shape, Workspace& workspace);

class Op {
 public:
  virtual ~Op() = default;
  // The memory that its weights take, as it holds them.
  virtual int64_t weight_bytes() const { return 0; }
  // An Op that was made with `adds_residual` writes its result over `residual`.
  at::Tensor operator()(const at::Tensor& input, Workspace& workspace,
                        const at::Tensor& residual = {}) const {
    return Run(input, residual, workspace);
  }

 private:
  virtual at::Tensor Run(const at::Tensor& input, const at::Tensor& residual,
                         Workspace& workspace) const = 0;
};
using OwnedOp = std::unique_ptr<const Op>;

enum class Activation {
  kNone,
  kRelu,
  kGelu,
  kTanhGelu,   // GPT-2's approximation.
  kQuickGelu,  // CLIP's: x σ(1.702 x).
};

inline constexpr float kQuickGeluSlope = 1.702f;

// A layer's weight and bias, laid out as in PyTorch.
struct Affine {
  at::Tensor weight;
  at::Tensor bias;
};

// What follows a product, in this order, while its result is still in registers.
struct Epilogue {
  bool adds_residual = false;
  Activation activation = Activation::kNone;
};

// How a square kernel or pool moves over a feature map.
struct Sweep {
  // A kernel of odd size, padded by half that size.
  static Sweep Same(int64_t size, int64_t stride = 1) { return {size, stride, size / 2}; }
  // [image, y, x, channel].
  std::vector<int64_t> Output(at::IntArrayRef input, int64_t channels) const;
  bool operator==(const Sweep&) const = default;

  int64_t size;
  int64_t stride = 1;
  int64_t padding = 0;
};

// These take any number of images. That in `input` is the usual one.
OwnedOp MakeConvolution(const Affine& kernel, at::IntArrayRef input, Sweep sweep,
                        Epilogue epilogue = {});
OwnedOp MakeMaxPool(at::IntArrayRef input, Sweep sweep);
// A convolution, ReLU and max pooling.
OwnedOp MakePooledConvolution(const Affine& kernel, at::IntArrayRef input, Sweep sweep, Sweep pool);

// These two act on the last dimension.
OwnedOp MakeLinear(const Affine& affine, Epilogue epilogue = {});
OwnedOp MakeLayerNorm(const Affine& affine, double epsilon);

// softmax(Q Kᵀ) V for each head, where a token of the input holds its Q (scaled already), K and V
// in turn. The result has only the first `queries` tokens.
OwnedOp MakeAttention(int64_t tokens, int64_t queries, int64_t width, int64_t heads);

// The same within each of several texts, whose tokens lie one after another: [token, channel].
struct TextAttention {
  std::vector<int64_t> lengths;
  int64_t heads;
  // A token sees only so many: itself and those just before it. With 0, it sees its whole text.
  int64_t window = 0;
  // If defined, it is added to the scores: [head, query - key], with 0 in the middle.
  at::Tensor bias;
};
OwnedOp MakeTextAttention(const TextAttention& design);

}  // namespace likeness
