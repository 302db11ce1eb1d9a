// ResNet (He et al. 2016), as transformers and timm save it.

#include "services/embedding/networks/image/resnet.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "services/embedding/networks/image/batch_norm.h"

namespace likeness::embedding {
namespace {

constexpr Sweep kStemPool = {3, 2, 1};
constexpr int64_t kBatchSize = 8;
// Large feature maps go through their blocks one image at a time, which keeps them in the cache.
// The later blocks, whose weights outweigh their maps, take the whole batch.
constexpr int64_t kMostBatchedPositions = 500;

struct Design {
  std::vector<int64_t> depths;
  bool bottleneck = true;
  // A bottleneck has this many times fewer channels than its block.
  int64_t narrowing = 4;
  std::vector<int64_t> widths = {256, 512, 1024, 2048};
  int64_t stem_width = 64;
  bool first_stage_strides = false;
  // As in the original paper. Later ResNets ("v1.5") stride in the 3 × 3 convolution.
  bool strides_before_bottleneck = false;
};

Design ResNet152() { return {{3, 8, 36, 3}}; }

absl::StatusOr<Design> ReadDesign(Checkpoint& checkpoint) {
  Config& config = checkpoint.config;
  Design design;
  if (checkpoint.from_timm) {
    const std::map<std::string, Design> variants = {
        {"resnet18", {{2, 2, 2, 2}, false, 1, {64, 128, 256, 512}}},
        {"resnet34", {{3, 4, 6, 3}, false, 1, {64, 128, 256, 512}}},
        {"resnet26", {{2, 2, 2, 2}}},
        {"resnet50", {{3, 4, 6, 3}}},
        {"resnet101", {{3, 4, 23, 3}}},
        {"resnet152", ResNet152()},
        {"wide_resnet50_2", {{3, 4, 6, 3}, true, 2}},
        {"wide_resnet101_2", {{3, 4, 23, 3}, true, 2}},
    };
    std::vector<std::string> names;
    for (const auto& [name, variant] : variants) names.push_back(name);
    design = variants.at(config.OneOf("architecture", names));
    for (const char* key : {"global_pool", "model_args.global_pool"}) config.OneOf(key, {"avg"});
  } else {
    design.depths = config.Counts("depths", {3, 4, 6, 3}, kMostBlocks);
    design.widths = config.Counts("hidden_sizes", design.widths, kMostChannels);
    config.Require(design.depths.size() == design.widths.size() && design.depths.size() <= 8,
                   "depths", "must have a number for each of up to 8 hidden_sizes");
    design.bottleneck = config.OneOf("layer_type", {"bottleneck", "basic"}) == "bottleneck";
    design.stem_width = config.Count("embedding_size", design.stem_width, kMostChannels);
    design.first_stage_strides = config.Flag("downsample_in_first_stage", false);
    design.strides_before_bottleneck = config.Flag("downsample_in_bottleneck", false);
    config.OneOf("hidden_act", {"relu"});
  }
  RETURN_IF_ERROR(config.Finish());
  return design;
}

// A convolution and the batch normalisation after it.
struct UnitName {
  std::string convolution;
  std::string norm;
};

// The tensors' names. Stages, blocks and units count from 0.
class Names {
 public:
  Names(bool timm, std::string root) : timm_(timm), root_(std::move(root)) {}

  UnitName Stem() const {
    return timm_ ? UnitName{root_ + "conv1", root_ + "bn1"} : In("embedder.embedder");
  }
  UnitName Unit(int stage, int block, int unit) const {
    const std::string name = Block(stage, block);
    if (!timm_) return In(absl::StrCat(name, "layer.", unit));
    return {absl::StrCat(name, "conv", unit + 1), absl::StrCat(name, "bn", unit + 1)};
  }
  UnitName Shortcut(int stage, int block) const {
    const std::string name = Block(stage, block);
    return timm_ ? UnitName{name + "downsample.0", name + "downsample.1"} : In(name + "shortcut");
  }
  std::string Classifier() const { return timm_ ? root_ + "fc" : "classifier.1"; }

 private:
  std::string Block(int stage, int block) const {
    return timm_ ? absl::StrCat(root_, "layer", stage + 1, ".", block, ".")
                 : absl::StrCat("encoder.stages.", stage, ".layers.", block, ".");
  }
  UnitName In(const std::string& module) const {
    return {root_ + module + ".convolution", root_ + module + ".normalization"};
  }

  bool timm_;
  std::string root_;
};

// A convolution, with the batch normalisation folded into its weights.
struct Unit {
  absl::Status Load(Weights& weights) {
    ASSIGN_OR_RETURN(const at::Tensor kernel,
                     weights.Read(name.convolution + ".weight", {channels, input[3], size, size}));
    ASSIGN_OR_RETURN(const Affine folded, FoldBatchNorm(weights, name.norm, {kernel}));
    op = MakeConvolution(folded, input, Sweep::Same(size, stride), epilogue);
    return absl::OkStatus();
  }
  std::vector<int64_t> Output() const { return Sweep::Same(size, stride).Output(input, channels); }

  UnitName name;
  std::vector<int64_t> input;
  int64_t channels;
  int64_t size;
  int64_t stride;
  Epilogue epilogue = {.activation = Activation::kRelu};
  OwnedOp op;
};

struct Block {
  at::Tensor Run(const at::Tensor& input, Workspace& workspace) const {
    at::Tensor x = input;
    for (size_t i = 0; i + 1 < units.size(); ++i) x = (*units[i].op)(x, workspace);
    return (*units.back().op)(x, workspace, shortcut ? (*shortcut->op)(input, workspace) : input);
  }

  std::vector<Unit> units;
  std::optional<Unit> shortcut;
  std::vector<std::string> layers;  // The last block of a stage has two names.
};

Block PlanBlock(const Design& design, const Names& names, int stage, int index,
                const std::vector<int64_t>& input) {
  const int64_t width = design.widths[stage];
  const int64_t stride = index == 0 && (stage > 0 || design.first_stage_strides) ? 2 : 1;
  Block block;
  const auto add = [&](int64_t channels, int64_t size, int64_t unit_stride) {
    block.units.push_back({names.Unit(stage, index, block.units.size()),
                           block.units.empty() ? input : block.units.back().Output(), channels,
                           size, unit_stride});
  };
  if (design.bottleneck) {
    const int64_t narrow = std::max<int64_t>(width / design.narrowing, 1);
    add(narrow, 1, design.strides_before_bottleneck ? stride : 1);
    add(narrow, 3, design.strides_before_bottleneck ? 1 : stride);
    add(width, 1, 1);
  } else {
    add(width, 3, stride);
    add(width, 3, 1);
  }
  block.units.back().epilogue.adds_residual = true;
  if (stride > 1 || input[3] != width) {
    block.shortcut = Unit{names.Shortcut(stage, index), input, width, 1, stride, {}};
  }
  return block;
}

class ResNet : public Network {
 public:
  absl::Status Load(const Design& design, const Names& names, int64_t classes,
                    Checkpoint& checkpoint, Context& context) {
    Weights& weights = checkpoint.weights;
    outline_ = {"ResNet", checkpoint.preprocessing, {}, "pool", BatchSize(kBatchSize)};
    outline_.head_tensor = names.Classifier();
    Plan(design, names);

    std::vector<Unit*> units = {&stem_};
    for (Block& block : blocks_) {
      for (Unit& unit : block.units) units.push_back(&unit);
      if (block.shortcut) units.push_back(&*block.shortcut);
    }
    RETURN_IF_ERROR(
        LoadInParallel(units.size(), [&](int64_t i) { return units[i]->Load(weights); }, context));
    for (const Unit* unit : units) {
      const int64_t bytes = c10::multiply_integers(unit->Output()) * sizeof(float);
      outline_.batch_bytes = std::max(outline_.batch_bytes, 4 * bytes);
      outline_.weight_bytes += unit->op->weight_bytes();
    }
    max_pool_ = MakeMaxPool(stem_.Output(), kStemPool);

    const int64_t width = design.widths.back();
    outline_.layers.push_back({"pool", "the last stage averaged over positions", width});
    if (classes > 0) {
      ASSIGN_OR_RETURN(const Affine head,
                       ReadAffine(weights, names.Classifier(), {classes, width}));
      classifier_ = MakeLinear(head);
      outline_.layers.push_back({"logits", "the classifier's output before softmax", classes});
    }
    return absl::OkStatus();
  }

  void Pass(Batch batch, Recorder& recorder, Workspace& workspace) const override {
    const auto run_blocks = [&](std::span<const Block> blocks, at::Tensor x) {
      for (const Block& block : blocks) {
        if (recorder.Done()) break;
        x = block.Run(x, workspace);
        for (const std::string& name : block.layers) recorder.Offer(name, x.permute({0, 3, 1, 2}));
      }
      return x;
    };
    at::Tensor x =
        PassOneByOne(batch, outline_.preprocessing.crop, recorder, workspace, [&](at::Tensor one) {
          one = (*max_pool_)((*stem_.op)(one, workspace), workspace);
          recorder.Offer("stem", one.permute({0, 3, 1, 2}));
          return run_blocks(std::span(blocks_).first(single_blocks_), std::move(one));
        });
    x = run_blocks(std::span(blocks_).subspan(single_blocks_), std::move(x));
    if (recorder.Done()) return;
    const at::Tensor pooled = x.mean({1, 2});
    recorder.Offer("pool", pooled);
    if (recorder.Wants("logits")) recorder.Offer("logits", (*classifier_)(pooled, workspace));
  }

 private:
  void Plan(const Design& design, const Names& names) {
    const Size size = outline_.preprocessing.crop;
    stem_ = {names.Stem(), {1, size.height, size.width, 3}, design.stem_width, 7, 2};
    std::vector<int64_t> shape = kStemPool.Output(stem_.Output(), design.stem_width);
    const auto add_layer = [&](const std::string& name, std::string what, bool in_all) {
      outline_.layers.push_back({name, std::move(what), shape[1] * shape[2] * shape[3], in_all});
      if (!blocks_.empty()) blocks_.back().layers.push_back(name);
    };
    add_layer("stem", "the first convolution after its ReLU and max pooling", true);
    for (int stage = 0; stage < design.depths.size(); ++stage) {
      for (int index = 0; index < design.depths[stage]; ++index) {
        const std::vector<int64_t> output =
            PlanBlock(design, names, stage, index, shape).units.back().Output();
        const bool single =
            !OnDevice::Current().portable && output[1] * output[2] > kMostBatchedPositions;
        shape[0] = single ? 1 : outline_.batch_size;
        blocks_.push_back(PlanBlock(design, names, stage, index, shape));
        shape = output;
        if (single) ++single_blocks_;
        add_layer(absl::StrCat("block", blocks_.size()),
                  absl::StrCat("the output of residual block ", blocks_.size()), false);
      }
      add_layer(absl::StrCat("stage", stage + 1), absl::StrCat("the output of stage ", stage + 1),
                true);
    }
  }

  Unit stem_;
  OwnedOp max_pool_;
  std::vector<Block> blocks_;
  size_t single_blocks_ = 0;  // The first ones, which take one image at a time.
  OwnedOp classifier_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Network>> LoadResNet(Checkpoint& checkpoint, Context& context) {
  ASSIGN_OR_RETURN(const Design design, ReadDesign(checkpoint));
  const Weights& weights = checkpoint.weights;
  const Names names(checkpoint.from_timm,
                    weights.Has("resnet.embedder.embedder.convolution.weight") ? "resnet." : "");
  auto network = std::make_unique<ResNet>();
  RETURN_IF_ERROR(network->Load(design, names, weights.Rows(names.Classifier() + ".weight"),
                                checkpoint, context));
  return network;
}

absl::StatusOr<std::unique_ptr<Network>> LoadResNet152Within(const std::string& root,
                                                             Checkpoint& checkpoint,
                                                             Context& context) {
  auto network = std::make_unique<ResNet>();
  RETURN_IF_ERROR(network->Load(ResNet152(), Names(true, root), 1000, checkpoint, context));
  return network;
}

}  // namespace likeness::embedding
