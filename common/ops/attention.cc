// Attention among the tokens of images, which all have as many.
#include "common/ops/onednn.h"
#include "common/ops/portable.h"

namespace likeness {
namespace {

constexpr auto kInference = dnnl::prop_kind::forward_inference;

// As many heads at a time as keep their scores in the cache. Q, K and V are read where they lie.
class Attention : public Op {
 public:
  Attention(int64_t tokens, int64_t queries, int64_t width, int64_t heads)
      : queries_(queries),
        width_(width),
        head_(width / heads),
        group_(HeadsAtOnce(heads, queries * tokens)),
        scores_(Strided({group_, queries, tokens})),
        score_(MatrixProduct(Strided({group_, queries, head_}, {head_, 3 * width, 1}),
                             Strided({group_, head_, tokens}, {head_, 1, 3 * width}), scores_)),
        softmax_(dnnl::softmax_forward::primitive_desc(Cpu(), kInference,
                                                       dnnl::algorithm::softmax_accurate, scores_,
                                                       scores_, 2, Attributes())),
        mix_(MatrixProduct(scores_, Strided({group_, tokens, head_}, {head_, 3 * width, 1}),
                           Strided({group_, queries, head_}, {head_, width, 1}))) {}

 private:
  static int64_t HeadsAtOnce(int64_t heads, int64_t scores_per_head) {
    constexpr int64_t kMostScores = 150'000;
    int64_t group = heads;
    while (group > 1 && (heads % group != 0 || group * scores_per_head > kMostScores)) --group;
    return group;
  }

  at::Tensor Run(const at::Tensor& input, const at::Tensor&, Workspace& workspace) const override {
    at::Tensor output = BorrowTensor({input.size(0), queries_, width_}, workspace);
    const std::shared_ptr<void> buffer = workspace.Borrow(scores_.get_size());
    void* const scores = buffer.get();
    for (int64_t image = 0; image < input.size(0); ++image) {
      for (int64_t channel = 0; channel < width_; channel += group_ * head_) {
        const float* q = input.data_ptr<float>() + image * input.stride(0) + channel;
        const float* k = q + width_;
        const float* v = k + width_;
        float* mixed = output.data_ptr<float>() + image * output.stride(0) + channel;
        score_.Run({{DNNL_ARG_SRC, q}, {DNNL_ARG_WEIGHTS, k}, {DNNL_ARG_DST, scores}}, workspace);
        softmax_.Run({{DNNL_ARG_SRC, scores}, {DNNL_ARG_DST, scores}}, workspace);
        mix_.Run({{DNNL_ARG_SRC, scores}, {DNNL_ARG_WEIGHTS, v}, {DNNL_ARG_DST, mixed}}, workspace);
      }
    }
    return output;
  }

  int64_t queries_;
  int64_t width_;
  int64_t head_;
  int64_t group_;
  Layout scores_;
  Kernel score_;
  Kernel softmax_;
  Kernel mix_;
};

}  // namespace

OwnedOp MakeAttention(int64_t tokens, int64_t queries, int64_t width, int64_t heads) {
  if (portable::Wanted()) return portable::MakeAttention(queries, heads);
  return std::make_unique<Attention>(tokens, queries, width, heads);
}

}  // namespace likeness
