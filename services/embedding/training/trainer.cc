#include "services/embedding/training/trainer.h"

#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <cmath>

#include "common/compute/random.h"
#include "common/ops/device.h"
#include "common/ops/ops.h"

namespace likeness::embedding {
namespace {

constexpr int64_t kMostParts = 16;
constexpr int64_t kMostDropoutPlaces = 16;

int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

// The images that repay a part's reading of the weights. Fully connected layers, whose graph is
// small, need more.
int64_t UsualPartSize(const Plan& plan) { return plan.graph_bytes < (1 << 20) ? 32 : 4; }

// A GPU takes the batch whole.
int64_t PartSize(const Plan& plan, int64_t batch_size) {
  if (!ProcessDevice().place.is_cpu()) return batch_size;
  return DivideUp(batch_size,
                  std::clamp<int64_t>(DivideUp(batch_size, UsualPartSize(plan)), 2, kMostParts));
}

template <typename T>
void MoveAll(std::vector<T>& from, std::vector<T>& to) {
  std::ranges::move(from, std::back_inserter(to));
}

}  // namespace

double Trainer::Bytes(const Plan& plan, const Recipe& recipe, const Examples& examples,
                      int threads) {
  const double weights = 4.0 * static_cast<double>(plan.trained_count + plan.frozen_count);
  if (!ProcessDevice().place.is_cpu()) return weights;
  const auto count = [](int64_t value) { return static_cast<double>(value); };
  const int64_t batch_size = std::min(recipe.batch_size, std::ssize(examples.training));
  const int64_t size = PartSize(plan, batch_size);
  const int64_t parts = DivideUp(batch_size, size);
  const int64_t validation_parts = DivideUp(std::ssize(examples.validation), UsualPartSize(plan));
  // A running part also holds its loader's copies of the weights, and their gradients.
  const double running = count(plan.copied_bytes + plan.gradient_bytes) +
                         count(plan.graph_bytes) * count(std::max(size, UsualPartSize(plan)));
  return weights + 8 * count(plan.trained_count) + count(parts * plan.gradient_bytes) +
         running * count(std::min<int64_t>(std::max(parts, validation_parts), threads));
}

Trainer::Trainer(Learner& learner, const Plan& plan, const Recipe& recipe, const Examples& examples,
                 Stimuli& images, std::span<const v1::Array> given, Context& context)
    : learner_(learner),
      plan_(plan),
      recipe_(recipe),
      examples_(examples),
      images_(images),
      context_(context),
      adam_(plan.trained, recipe.learning_rate, recipe.weight_decay) {
  for (const v1::Array& array : given) given_.emplace_back(array, context.chunks());
}

absl::StatusOr<Score> Trainer::Train(int64_t epoch) {
  std::vector<int> order = examples_.training;
  RandomStream(recipe_.seed, RandomPurpose::kTrainingOrder, epoch).Shuffle(std::span(order));
  Score score;
  for (int64_t first = 0; first < std::ssize(order); first += recipe_.batch_size) {
    const int64_t count = std::min(recipe_.batch_size, std::ssize(order) - first);
    ASSIGN_OR_RETURN(std::vector<Part> parts,
                     RunParts(std::span(order).subspan(first, count), PartSize(plan_, count),
                              Step{epoch, count}, score));
    if (!std::isfinite(score.loss)) return score;
    std::vector<Gradient> sums(plan_.trained.size());
    for (Part& part : parts) {
      for (size_t i = 0; i < sums.size(); ++i) {
        MoveAll(part.gradients[i].terms, sums[i].terms);
        MoveAll(part.gradients[i].left, sums[i].left);
        MoveAll(part.gradients[i].right, sums[i].right);
      }
    }
    RETURN_IF_ERROR(adam_.Step(std::move(sums), context_));
  }
  return Finish(std::move(score), order);
}

absl::StatusOr<Score> Trainer::Validate() {
  Score score;
  RETURN_IF_ERROR(RunParts(examples_.validation, UsualPartSize(plan_), {}, score).status());
  return Finish(std::move(score), examples_.validation);
}

Score Trainer::Finish(Score score, std::span<const int> images) const {
  for (size_t i = 0; i < images.size(); ++i) {
    score.accuracy += score.predictions[i] == examples_.labels[images[i]];
  }
  score.images = std::ssize(images);
  score.accuracy /= static_cast<double>(images.size());
  score.loss /= static_cast<double>(images.size());
  return score;
}

absl::StatusOr<std::vector<Trainer::Part>> Trainer::RunParts(std::span<const int> images,
                                                             int64_t size, std::optional<Step> step,
                                                             Score& score) {
  std::vector<Part> parts;
  for (int64_t first = 0; first < std::ssize(images); first += size) {
    parts.push_back({images.subspan(first, std::min(size, std::ssize(images) - first))});
  }
  RETURN_IF_ERROR(context_.ParallelFor(
      std::ssize(parts), [&](int64_t index, int) { return Run(parts[index], step); }));
  for (Part& part : parts) {
    score.loss += part.total_loss;
    MoveAll(part.predictions, score.predictions);
  }
  return parts;
}

absl::Status Trainer::Run(Part& part, std::optional<Step> step) {
  KeepWorkOnThisThread();
  ASSIGN_OR_RETURN(const std::shared_ptr<const Network> network,
                   learner_.NetworkFor(std::ssize(part.images)));
  const Network::Outline& outline = network->outline();
  std::vector<Prepared> prepared(given_.empty() ? part.images.size() : 1);
  prepared[0].pixels.resize(3 * outline.preprocessing.crop.area());
  std::vector<const Prepared*> batch(part.images.size(), &prepared[0]);
  std::vector<int64_t> labels;
  for (size_t i = 0; i < batch.size(); ++i) {
    labels.push_back(examples_.labels[part.images[i]]);
    if (!given_.empty()) continue;
    RETURN_IF_ERROR(images_.Prepare(part.images[i], outline, prepared[i]));
    batch[i] = &prepared[i];
  }
  ASSIGN_OR_RETURN(Given given, ReadGiven(part.images));

  Tape tape{.frozen = given_.empty() ? Tape::Frozen::kComputed : Tape::Frozen::kSkipped,
            .keeps_thin_products = true};
  const Masks masks = step && recipe_.dropout > 0 ? MasksFor(part.images, step->epoch) : Masks();
  const at::Tensor logits = Logits(*network, batch, std::move(given), masks, tape);
  const at::Tensor loss = at::cross_entropy_loss(
      logits, at::tensor(labels, at::kLong).to(logits.device()), {}, at::Reduction::Sum);
  part.total_loss = loss.item<double>();
  const at::Tensor predictions = logits.argmax(1).cpu();
  part.predictions.assign(predictions.data_ptr<int64_t>(),
                          predictions.data_ptr<int64_t>() + predictions.numel());
  if (step) part.gradients = Differentiate(loss.div(step->batch_size), tape);
  context_.Advance(std::ssize(part.images));
  return absl::OkStatus();
}

absl::StatusOr<Given> Trainer::ReadGiven(std::span<const int> images) const {
  Given given;
  for (size_t l = 0; l < given_.size(); ++l) {
    const int64_t units = plan_.given[l].units;
    const at::Tensor& rows = given[plan_.given[l].name] = at::empty({std::ssize(images), units});
    for (size_t i = 0; i < images.size(); ++i) {
      RETURN_IF_ERROR(
          given_[l].Read(images[i] * units, std::span(rows.data_ptr<float>() + i * units, units)));
    }
  }
  return given;
}

Masks Trainer::MasksFor(std::span<const int> images, int64_t epoch) const {
  return [this, images, epoch](int64_t place, int64_t units) {
    at::Tensor masks = at::empty({std::ssize(images), units});
    const auto kept = static_cast<float>(1 / (1 - recipe_.dropout));
    for (size_t i = 0; i < images.size(); ++i) {
      RandomStream random(recipe_.seed, RandomPurpose::kDropoutMasks,
                          (epoch * images_.count() + images[i]) * kMostDropoutPlaces + place);
      for (float& factor : std::span(masks.data_ptr<float>() + i * units, units)) {
        factor = random.Fraction() < recipe_.dropout ? 0 : kept;
      }
    }
    return masks;
  };
}

std::vector<Gradient> Trainer::Differentiate(const at::Tensor& loss, const Tape& tape) const {
  std::vector<at::Tensor> wanted = plan_.trained;
  for (const Tape::ThinProduct& product : tape.thin_products) wanted.push_back(product.output);
  const std::vector<at::Tensor> found =
      torch::autograd::grad({loss}, wanted, {}, /*retain_graph=*/false, /*create_graph=*/false,
                            /*allow_unused=*/true);
  std::vector<Gradient> gradients(plan_.trained.size());
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (found[i].defined()) gradients[i].terms.push_back(found[i].contiguous());
    for (size_t p = 0; p < tape.thin_products.size(); ++p) {
      const at::Tensor& of_output = found[gradients.size() + p];
      if (!of_output.defined() || !tape.thin_products[p].weight.is_same(plan_.trained[i])) continue;
      gradients[i].left.push_back(of_output);
      gradients[i].right.push_back(tape.thin_products[p].input);
    }
  }
  return gradients;
}

}  // namespace likeness::embedding
