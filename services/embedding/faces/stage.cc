#include "services/embedding/faces/stage.h"

#include <span>
#include <string>
#include <utility>

#include "common/checkpoints/weights.h"
#include "common/ops/ops.h"

namespace likeness::embedding {
namespace {

struct LayerPlan {
  std::string name;
  int64_t outputs;
  int64_t size = 1;
  int64_t pool = 0;
};

struct StagePlan {
  std::string file;
  int64_t side;
  std::vector<LayerPlan> layers;  // The Nth is followed by "preluN".
  std::vector<LayerPlan> heads;
};

std::vector<StagePlan> Plans() {
  return {{"pnet.pt",
           12,
           {{"conv1", 10, 3, 2}, {"conv2", 16, 3}, {"conv3", 32, 3}},
           {{"conv4_1", 2}, {"conv4_2", 4}}},
          {"rnet.pt",
           24,
           {{"conv1", 28, 3, 3}, {"conv2", 48, 3, 3}, {"conv3", 64, 2}, {"dense4", 128, 3}},
           {{"dense5_1", 2}, {"dense5_2", 4}}},
          {"onet.pt",
           48,
           {{"conv1", 32, 3, 3},
            {"conv2", 64, 3, 3},
            {"conv3", 64, 3, 2},
            {"conv4", 128, 2},
            {"dense5", 256, 3}},
           {{"dense6_1", 2}, {"dense6_2", 4}, {"dense6_3", 10}}}};
}

absl::Status ReadVector(Weights& weights, const std::string& name, std::span<float> out) {
  ASSIGN_OR_RETURN(const at::Tensor tensor, weights.Read(name, {std::ssize(out)}));
  std::copy_n(tensor.contiguous().const_data_ptr<float>(), out.size(), out.begin());
  return absl::OkStatus();
}

// Fills the bank's outputs from `first`.
absl::Status ReadLayer(Weights& weights, const LayerPlan& layer, int64_t first, FilterBank& bank) {
  const int64_t size = bank.size;
  const bool dense = layer.name.starts_with("dense");
  const std::vector<int64_t> shape = dense ? std::vector{layer.outputs, size * size * bank.inputs}
                                           : std::vector{layer.outputs, bank.inputs, size, size};
  ASSIGN_OR_RETURN(at::Tensor tensor, weights.Read(layer.name + ".weight", shape));
  // A dense layer takes its input in the order x, y, channel.
  if (dense) tensor = tensor.reshape({layer.outputs, size, size, bank.inputs}).transpose(1, 3);
  const auto values = tensor.accessor<float, 4>();
  for (int64_t output = 0; output < layer.outputs; ++output) {
    for (int64_t y = 0; y < size; ++y) {
      for (int64_t x = 0; x < size; ++x) {
        for (int64_t input = 0; input < bank.inputs; ++input) {
          bank.weights[bank.WeightIndex(first + output, y, x, input)] = values[output][input][y][x];
        }
      }
    }
  }
  return ReadVector(weights, layer.name + ".bias",
                    std::span(bank.biases).subspan(first, layer.outputs));
}

absl::StatusOr<std::vector<Stage::Step>> ReadSteps(const StagePlan& plan, Weights& weights) {
  std::vector<Stage::Step> steps;
  int64_t inputs = 3;
  for (const LayerPlan& layer : plan.layers) {
    FilterBank bank(layer.size, std::exchange(inputs, layer.outputs), layer.outputs);
    RETURN_IF_ERROR(ReadLayer(weights, layer, 0, bank));
    RETURN_IF_ERROR(ReadVector(weights, absl::StrCat("prelu", steps.size() + 1, ".weight"),
                               std::span(bank.slopes).first(layer.outputs)));
    steps.push_back({std::move(bank), layer.pool});
  }
  int64_t outputs = 0;
  for (const LayerPlan& head : plan.heads) outputs += head.outputs;
  FilterBank heads(1, inputs, outputs);
  for (int64_t first = 0; const LayerPlan& head : plan.heads) {
    RETURN_IF_ERROR(ReadLayer(weights, head, first, heads));
    first += head.outputs;
  }
  steps.push_back({std::move(heads), 0});
  RETURN_IF_ERROR(weights.CheckAllRead());
  return steps;
}

}  // namespace

absl::StatusOr<std::vector<Stage>> Stage::LoadAll(const ModelFiles& files) {
  KeepWorkOnThisThread();
  std::vector<Stage> stages;
  for (const StagePlan& plan : Plans()) {
    if (!files.contains(plan.file)) {
      return BadInput("It has no ", plan.file,
                      ". MTCNN is pnet.pt, rnet.pt and onet.pt, from the folder "
                      "facenet_pytorch/data of the Python package facenet-pytorch.");
    }
    ASSIGN_OR_RETURN(const std::unique_ptr<Weights> weights, OpenWeights(files, plan.file));
    Stage& stage = stages.emplace_back();
    stage.side_ = plan.side;
    ASSIGN_OR_RETURN(stage.steps_, ReadSteps(plan, *weights));
  }
  return stages;
}

void Stage::Run(FeatureMaps& maps, FeatureMaps& spare) const {
  for (const Step& step : steps_) {
    Convolve(maps, step.filters, spare);
    if (step.pool > 0) {
      PoolByMaximum(spare, step.pool, maps);
    } else {
      std::swap(maps, spare);
    }
  }
}

}  // namespace likeness::embedding
