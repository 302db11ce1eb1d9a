// Every architecture, untrained, on the portable Ops. Expected values: the tuned Ops, which the
// end-to-end tests hold to PyTorch and NumPy.
#include "common/ops/device.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <gtest/gtest.h>
#include <torch/library.h>

#include <chrono>
#include <iostream>
#include <random>

#include "common/ops/ops.h"
#include "services/embedding/networks/load.h"
#include "services/embedding/networks/recorder.h"
#include "tests/support/test_context.h"

namespace likeness::embedding {
namespace {

void RunOnZeros(const c10::OperatorHandle& op, c10::Stack* stack) {
  for (c10::IValue& value : std::span(*stack).last(op.schema().arguments().size())) {
    if (!value.isTensor() || !value.toTensor().defined()) continue;
    const at::Tensor tensor = value.toTensor();
    TORCH_CHECK(tensor.is_meta() || tensor.dim() == 0, op.schema().name(), " got a CPU tensor");
    value = tensor.new_zeros(tensor.sizes(), tensor.options().device(at::kCPU));
  }
  op.callBoxed(stack);
  for (c10::IValue& value : std::span(*stack).last(op.schema().returns().size())) {
    if (value.isTensor() && value.toTensor().defined()) value = value.toTensor().to(at::kMeta);
  }
}

// LibTorch leaves many operators' shapes on the meta device to Python. Here the CPU finds them.
torch::Library CompleteMetaDevice() {
  using Key = c10::DispatchKey;
  torch::Library library(torch::Library::IMPL, "aten", Key::Meta, __FILE__, __LINE__);
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findSchema(name);
    if (!op || !name.name.starts_with("aten::") || op->hasKernelForDispatchKey(Key::Meta)) continue;
    if (!op->hasKernelForDispatchKey(Key::CPU) && name.name != "aten::convolution") continue;
    library.impl(toString(name).c_str(), torch::CppFunction::makeFromBoxedFunction<&RunOnZeros>());
  }
  return library;
}

struct Case {
  std::string name;
  std::string config;  // Without one, the name is a preset's.
  Modality modality = Modality::kImages;
};

void PrintTo(const Case& each, std::ostream* out) { *out << each.name; }

constexpr char kSmallInput[] = R"("pretrained_cfg": {"input_size": [3, 67, 67]}})";
constexpr char kSmallEncoder[] = R"("hidden_size": 32, "num_attention_heads": 2,
    "num_hidden_layers": 2)";
constexpr char kProcessor[] = R"({"size": 32, "crop_size": 32})";
constexpr char kTokenizer[] = R"({"model": {"type": "WordPiece", "unk_token": "a",
    "continuing_subword_prefix": "##", "max_input_chars_per_word": 9, "vocab": {"a": 0}}})";

std::vector<Case> Cases() {
  const auto timm = [](const std::string& name) {
    return Case{name, absl::StrCat(R"({"architecture": ")", name, "\", ", kSmallInput)};
  };
  const auto encoder = [](const std::string& type, const char* rest, Modality modality) {
    return Case{type, absl::StrCat(R"({"model_type": ")", type, "\", ", kSmallEncoder, rest, "}"),
                modality};
  };
  const char* const vision = R"(, "image_size": 32, "patch_size": 8)";
  const char* const words = R"(, "vocab_size": 50)";
  return {timm("resnet26"),
          timm("alexnet"),
          timm("vgg11_bn"),
          {"resmem"},
          encoder("vit", vision, Modality::kImages),
          encoder("dinov2", vision, Modality::kImages),
          encoder("clip_vision_model", vision, Modality::kImages),
          encoder("clip_text_model", R"(, "vocab_size": 50, "eos_token_id": 49)", Modality::kTexts),
          encoder("bert", words, Modality::kTexts),
          encoder("mpnet", words, Modality::kTexts),
          {"gpt2",
           R"({"model_type": "gpt2", "n_embd": 32, "n_head": 2, "n_layer": 2, "vocab_size": 50})",
           Modality::kTexts},
          {"gpt_neo", R"({"model_type": "gpt_neo", "hidden_size": 32, "num_heads": 2,
              "num_layers": 2, "attention_types": [[["global", "local"], 1]], "window_size": 4,
              "attention_layers": ["global", "local"], "vocab_size": 50})",
           Modality::kTexts}};
}

// Every layer of the stimuli, wherever the pass left it.
struct Layers : Recorder {
  bool Wants(std::string_view layer) const override {
    return std::ranges::count(all, layer, &Layer::name) > 0;
  }
  bool Done() const override { return false; }
  void Offer(std::string_view layer, const at::Tensor& values) override {
    for (int64_t i = 0; i < values.size(0); ++i) {
      rows[std::string(layer)].push_back(values[i].clone());
    }
  }
  std::vector<Layer> all;
  std::map<std::string, std::vector<at::Tensor>> rows;
};

class Architecture : public testing::TestWithParam<Case> {
 protected:
  static constexpr int kStimuli = 2;

  void TearDown() override { ProcessDevice() = {}; }

  std::unique_ptr<Network> Load(const Device& device) {
    const Case& each = GetParam();
    v1::Model model;
    if (each.config.empty()) {
      model.set_architecture(each.name);
    } else {
      *model.add_files() = *WriteFile("config.json", each.config, job_.context);
      *model.add_files() = *WriteFile("preprocessor_config.json", kProcessor, job_.context);
      *model.add_files() = *WriteFile("tokenizer.json", kTokenizer, job_.context);
    }
    ProcessDevice() = device;
    auto network = LoadNetwork(model, {each.modality, 1}, job_.context);
    if (!network.ok()) throw std::runtime_error(network.status().ToString());
    return *std::move(network);
  }

  static std::vector<Prepared> Draw(const Network& network, int64_t count) {
    std::mt19937 random(1);
    std::vector<Prepared> stimuli(count);
    for (size_t i = 0; i < stimuli.size(); ++i) {
      stimuli[i].pixels.resize(3 * network.outline().preprocessing.crop.area());
      std::ranges::generate(stimuli[i].pixels, [&] { return random() % 200 / 100.0f - 1; });
      stimuli[i].tokens.resize(3 + i % 2 * 9);
      std::ranges::generate(stimuli[i].tokens, [&] { return 2 + random() % 47; });
      stimuli[i].tokens.back() = 49;
    }
    return stimuli;
  }

  static Layers Run(const Network& network, const std::vector<Prepared>& stimuli) {
    std::vector<const Prepared*> batch;
    for (const Prepared& each : stimuli) batch.push_back(&each);
    Layers layers;
    layers.all = network.outline().layers;
    Workspace workspace;
    network.Pass(batch, layers, workspace);
    return layers;
  }

  static void ExpectAlike(const Network& tuned, const Network& other) {
    const Layers expected = Run(tuned, Draw(tuned, kStimuli));
    const Layers found = Run(other, Draw(other, kStimuli));
    for (const Layer& layer : tuned.outline().layers) {
      for (int i = 0; i < kStimuli; ++i) {
        const at::Tensor& row = expected.rows.at(layer.name).at(i);
        EXPECT_LE(found.rows.at(layer.name).at(i).cpu().sub(row).norm().item<float>(),
                  2e-4 * row.norm().item<float>())
            << layer.name;
      }
    }
  }

  static double SecondsForEach(const Network& network) {
    const std::vector<Prepared> batch = Draw(network, network.outline().batch_size);
    const auto run = [&] { Run(network, batch).rows.begin()->second[0].cpu(); };
    run();
    const auto start = std::chrono::steady_clock::now();
    run();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() /
           batch.size();
  }

  TestContext job_;
};

TEST_P(Architecture, PortableOpsMatchTheTunedOnes) {
  ExpectAlike(*Load({}), *Load(*OpenDevice("cpu-portable")));
}

// The meta device has shapes and no values. Like a GPU, it does not mix with the CPU.
TEST_P(Architecture, LeavesNoTensorOnTheCpu) {
  const torch::Library shapes = CompleteMetaDevice();
  const std::unique_ptr<Network> network = Load({at::kMeta, true, 3});
  const Layers layers = Run(*network, Draw(*network, kStimuli));
  for (const Layer& layer : network->outline().layers) {
    EXPECT_TRUE(layers.rows.at(layer.name).at(0).is_meta()) << layer.name;
    EXPECT_EQ(layers.rows.at(layer.name).at(0).numel(), layer.units) << layer.name;
  }
}

TEST_P(Architecture, GpuMatchesTheCpu) {
  const absl::StatusOr<Device> gpu = OpenDevice("cuda");
  if (!gpu.ok()) GTEST_SKIP() << gpu.status().message();
  const std::unique_ptr<Network> tuned = Load({}), placed = Load(*gpu);
  ExpectAlike(*tuned, *placed);
  std::cout << "Seconds for a stimulus: " << SecondsForEach(*tuned) << " on one core, "
            << SecondsForEach(*placed) << " on " << gpu->description << "\n";
}

INSTANTIATE_TEST_SUITE_P(Every, Architecture, testing::ValuesIn(Cases()),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace likeness::embedding
