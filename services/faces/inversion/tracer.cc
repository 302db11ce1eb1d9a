#include "services/faces/inversion/tracer.h"

#include <ATen/core/grad_mode.h>

#include "common/ops/device.h"

namespace likeness::faces {
namespace {

class TunedTracer : public Tracer {
 public:
  // Without a back pass it only draws.
  TunedTracer(const Generator& generator, const BackPass* back_pass)
      : back_pass_(back_pass),
        painter_(back_pass != nullptr ? generator.NewRecorder(records_) : generator.NewPainter()) {}

  absl::StatusOr<at::Tensor> Draw(const at::Tensor& latent, Context& context) override {
    ASSIGN_OR_RETURN(const at::Tensor image, painter_->Paint(latent.unsqueeze(0), context));
    return image.permute({0, 3, 1, 2});
  }
  at::Tensor Back(const at::Tensor& by_image) override {
    return back_pass_->Run(by_image, records_, workspace_);
  }

 private:
  const BackPass* const back_pass_;
  std::vector<LayerRecord> records_;
  const std::unique_ptr<Painter> painter_;
  Workspace workspace_;
};

class AutogradTracer : public Tracer {
 public:
  AutogradTracer(const Generator& generator, bool goes_back)
      : generator_(generator), goes_back_(goes_back) {}

  absl::StatusOr<at::Tensor> Draw(const at::Tensor& latent, Context&) override {
    const at::AutoGradMode traced(goes_back_);
    image_.reset();
    latent_ = latent.detach().requires_grad_(goes_back_);
    image_ = generator_.Trace(latent_.unsqueeze(0));
    return image_.detach();
  }
  at::Tensor Back(const at::Tensor& by_image) override {
    image_.backward(by_image);
    return latent_.grad();
  }

 private:
  const Generator& generator_;
  const bool goes_back_;
  at::Tensor latent_;
  at::Tensor image_;
};

}  // namespace

Tracing::Needs Tracing::needs(int threads) const {
  // Autograd keeps about this many times the maps that tuned synthesis records.
  constexpr double kAutogradShare = 3;
  const Generator::Needs painting = generator_.PaintingNeeds(threads);
  Needs needs = {painting.shared_bytes, painting.painter_bytes / painting.batch};
  if (!goes_back_ || !ProcessDevice().place.is_cpu()) return needs;
  const bool tuned = !ProcessDevice().portable;
  if (tuned) needs.shared_bytes += BackPass::WeightBytes(generator_.weights());
  needs.tracer_bytes += (tuned ? 1 : kAutogradShare) * BackPass::WorkingBytes(generator_.weights());
  return needs;
}

absl::Status Tracing::Prepare(Context& context) {
  if (!goes_back_ || ProcessDevice().portable) return absl::OkStatus();
  ASSIGN_OR_RETURN(back_pass_, BackPass::Make(generator_.weights(), context));
  return absl::OkStatus();
}

std::unique_ptr<Tracer> Tracing::NewTracer() const {
  if (ProcessDevice().portable) return std::make_unique<AutogradTracer>(generator_, goes_back_);
  return std::make_unique<TunedTracer>(generator_, back_pass_.get());
}

}  // namespace likeness::faces
