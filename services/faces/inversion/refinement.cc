#include "services/faces/inversion/refinement.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/errors/option.h"
#include "common/ops/device.h"
#include "services/faces/generator/draws.h"

namespace likeness::faces {
namespace {

constexpr int64_t kCoarsestSide = 8;
constexpr int64_t kSamplesOfW = 1024;
constexpr double kLevelsPerUnit = 127.5;
// A search that starts at the very best can only end a little worse, and has not diverged.
constexpr double kHarmlessLoss = 0.1;

at::Tensor DeviationsOfW(const Generator& generator) {
  const at::Tensor z =
      DrawNormal(0, RandomPurpose::kInversion, {0, kSamplesOfW}, generator.units());
  return generator.MapToW(z).to(ProcessDevice().place).std(0, /*unbiased=*/true);
}

at::Tensor Shrunk(const at::Tensor& images, int64_t side) {
  return images.size(-1) == side ? images : at::avg_pool2d(images, images.size(-1) / side);
}

at::Tensor ImageLoss(at::Tensor difference) {
  std::vector<at::Tensor> terms;
  while (true) {
    terms.push_back((difference.square().mean() + difference.diff(1, -1).square().mean() +
                     difference.diff(1, -2).square().mean())
                        .view({1}));
    if (difference.size(-1) <= kCoarsestSide) return at::cat(terms).mean();
    difference = at::avg_pool2d(difference, 2);
  }
}

float InLevels(const at::Tensor& difference) {
  return kLevelsPerUnit * std::sqrt(difference.square().mean().item<float>());
}

float ErrorOf(const at::Tensor& drawn, const at::Tensor& target) {
  return InLevels(Shrunk(drawn.detach().clamp(-1, 1), target.size(-1)) - target);
}

absl::Status NotFinite() { return BadInput("The image of its first latent is not finite."); }

// It rises over the first twentieth, and falls over the last half.
double RateShare(int64_t step, int64_t steps) {
  const double rising = (step + 1) / std::max(0.05 * steps, 5.0);
  const double left = std::min(2 - 2.0 * step / steps, 1.0);
  return std::min(rising, 1.0) * (1 - std::cos(std::numbers::pi * left)) / 2;
}

// Kingma & Ba (2015). Its second moment has a short memory, since the gradient falls quickly.
class Adam {
 public:
  explicit Adam(const at::Tensor& like) : mean_(at::zeros_like(like)), square_(mean_.clone()) {}

  at::Tensor Direction(const at::Tensor& gradient) {
    constexpr double kBeta1 = 0.9, kBeta2 = 0.99, kEpsilon = 1e-12;
    ++steps_;
    mean_.lerp_(gradient, 1 - kBeta1);
    square_.lerp_(gradient.square(), 1 - kBeta2);
    return mean_.div(1 - std::pow(kBeta1, steps_))
        .div(square_.div(1 - std::pow(kBeta2, steps_)).sqrt().add(kEpsilon));
  }

 private:
  at::Tensor mean_;
  at::Tensor square_;
  int64_t steps_ = 0;
};

}  // namespace

Refiner::Refiner(const Generator& generator, RefinementOptions options)
    : generator_(generator),
      options_(options),
      painter_(options.steps == 0 ? generator.NewPainter() : nullptr),
      deviations_(options.steps == 0 ? at::Tensor() : DeviationsOfW(generator)) {}

absl::StatusOr<Fit> Refiner::Refine(const at::Tensor& target, at::Tensor& latent,
                                    Context& context) {
  Fit fit = {};
  if (painter_ != nullptr) {
    ASSIGN_OR_RETURN(const at::Tensor drawn, painter_->Paint(latent.unsqueeze(0), context));
    fit.error_before = fit.error_after = ErrorOf(drawn.permute({0, 3, 1, 2}), target);
    if (!std::isfinite(fit.error_before)) return NotFinite();
  } else {
    ASSIGN_OR_RETURN(fit, Search(target.to(ProcessDevice().place), latent, context));
  }
  fit.contrast = InLevels(target - target.mean({1, 2}, true));
  return fit;
}

absl::StatusOr<Fit> Refiner::Search(const at::Tensor& target, at::Tensor& latent,
                                    Context& context) const {
  const at::Tensor start = latent.to(target.device());
  Fit fit = {};
  // From the start, in standard deviations. Its rows move both together and each by itself.
  at::Tensor offset = at::zeros_like(start);
  Adam together(offset.narrow(0, 0, 1)), apart(offset);
  double first_loss = 0, least_loss = 0;
  for (int64_t step = 0; step <= options_.steps; ++step) {
    RETURN_IF_ERROR(context.KeepGoing());
    const bool last = step == options_.steps;
    const at::AutoGradMode traced(!last);
    offset.requires_grad_(!last);
    const at::Tensor tried = start + offset * deviations_;
    const at::Tensor drawn = generator_.Trace(tried.unsqueeze(0));
    const at::Tensor objective =
        ImageLoss(Shrunk(drawn, target.size(-1)) - target) + options_.pull * offset.square().mean();
    const double loss = objective.item<float>();
    const float error = ErrorOf(drawn, target);
    if (step == 0) {
      if (!std::isfinite(loss)) return NotFinite();
      first_loss = least_loss = loss;
      fit.error_before = fit.error_after = error;
    }
    if (!std::isfinite(loss) || (last && loss > 2 * first_loss + kHarmlessLoss)) {
      return AtField("learning_rate",
                     BadInput("The loss diverged, from ", first_loss, " to ", loss, " at step ",
                              step, ". Lower ", Option("learning_rate"), "."));
    }
    if (loss < least_loss && error <= fit.error_before) {
      least_loss = loss;
      fit.error_after = error;
      fit.step = step;
      latent = tried.detach().cpu();
    }
    if (last) break;
    objective.backward();
    const at::Tensor gradient = offset.grad();
    const double rate = options_.learning_rate * RateShare(step, options_.steps) / 2;
    offset = offset.detach() -
             rate * (together.Direction(gradient.sum(0, true)) + apart.Direction(gradient));
  }
  return fit;
}

}  // namespace likeness::faces
