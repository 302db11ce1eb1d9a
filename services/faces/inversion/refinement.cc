#include "services/faces/inversion/refinement.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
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
  const at::Tensor z = DrawNormal(0, RandomPurpose::kLatents, {0, kSamplesOfW}, generator.units());
  return generator.MapToW(z).to(ProcessDevice().place).std(at::IntArrayRef{0}, /*unbiased=*/true);
}

at::Tensor Shrunk(const at::Tensor& images, int64_t side) {
  return images.size(-1) == side ? images : at::avg_pool2d(images, images.size(-1) / side);
}

// The reverse of Shrunk, for a gradient.
at::Tensor Spread(const at::Tensor& by_shrunk, int64_t side) {
  const int64_t factor = side / by_shrunk.size(-1);
  const at::Tensor pixels = by_shrunk[0].permute({1, 2, 0}).div(factor * factor);
  const at::Tensor squares = pixels.unsqueeze(1).unsqueeze(3).expand({-1, factor, -1, factor, -1});
  return squares.reshape({1, side, side, 3}).permute({0, 3, 1, 2});
}

struct Loss {
  double value;
  at::Tensor gradient;
};

Loss ImageLoss(const at::Tensor& finest) {
  const at::AutoGradMode traced(true);
  const at::Tensor leaf = finest.detach().contiguous().requires_grad_(true);
  std::vector<at::Tensor> terms;
  for (at::Tensor difference = leaf;; difference = at::avg_pool2d(difference, 2)) {
    terms.push_back(difference.square().mean() + difference.diff(1, -1).square().mean() +
                    difference.diff(1, -2).square().mean());
    if (difference.size(-1) <= kCoarsestSide) break;
  }
  const at::Tensor loss = at::stack(terms).mean();
  loss.backward();
  return {loss.item<float>(), leaf.grad()};
}

float InLevels(const at::Tensor& difference) {
  return kLevelsPerUnit * std::sqrt(difference.square().mean().item<float>());
}

float ErrorOf(const at::Tensor& drawn, const at::Tensor& target) {
  return InLevels(Shrunk(drawn.clamp(-1, 1), target.size(-1)) - target);
}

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
    : options_(options),
      deviations_(options.steps > 0 ? DeviationsOfW(generator) : at::zeros({})) {}

absl::StatusOr<Fit> Refiner::Refine(at::Tensor target, at::Tensor& latent, Tracer& tracer,
                                    Context& context) const {
  Fit fit = {.contrast = InLevels(target - target.mean({1, 2}, true))};
  target = target.to(ProcessDevice().place);
  const at::Tensor start = latent.to(target.device());
  // From the start, in standard deviations. Its rows move both together and each by itself.
  at::Tensor offset = at::zeros_like(start);
  Adam together(offset.narrow(0, 0, 1)), apart(offset);
  double first_loss = 0, least_loss = 0;
  for (int64_t step = 0;; ++step) {
    RETURN_IF_ERROR(context.KeepGoing());
    const at::Tensor tried = start + offset * deviations_;
    ASSIGN_OR_RETURN(const at::Tensor drawn, tracer.Draw(tried, context));
    const float error = ErrorOf(drawn, target);
    if (step == 0) {
      if (!std::isfinite(error)) return BadInput("The image of its first latent is not finite.");
      fit.error_before = fit.error_after = error;
      if (options_.steps == 0) return fit;
    }
    const Loss image = ImageLoss(Shrunk(drawn, target.size(-1)) - target);
    const double loss = image.value + options_.pull * offset.square().mean().item<float>();
    if (step == 0) first_loss = least_loss = loss;
    const bool last = step == options_.steps;
    if (!std::isfinite(loss) || (last && loss > 2 * first_loss + kHarmlessLoss)) {
      return AtField("learning_rate",
                     BadInput("The loss diverged, from ", first_loss, " to ", loss, " at step ",
                              step, ". Lower ", Option("learning_rate"), "."));
    }
    if (loss < least_loss && error <= fit.error_before) {
      least_loss = loss;
      fit.error_after = error;
      fit.step = step;
      latent = tried.cpu();
    }
    if (last) return fit;
    const at::Tensor gradient = tracer.Back(Spread(image.gradient, drawn.size(-1))) * deviations_ +
                                offset * (2 * options_.pull / offset.numel());
    const double rate = options_.learning_rate * RateShare(step, options_.steps) / 2;
    offset -= rate * (together.Direction(gradient.sum(0, true)) + apart.Direction(gradient));
  }
}

}  // namespace likeness::faces
