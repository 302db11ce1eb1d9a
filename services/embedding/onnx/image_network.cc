#include <ATen/ops/arange.h>

#include <algorithm>

#include "common/checkpoints/processors.h"
#include "services/embedding/onnx/onnx_network.h"

namespace likeness::embedding {
namespace {

// A graph does not say how its images were prepared, so nothing is left to a default unless the
// file names the processor whose defaults they are.
absl::StatusOr<Preprocessing> ReadStatedPreprocessing(const ModelFiles& files) {
  if (!files.contains("preprocessor_config.json")) {
    return BadInput(
        "An ONNX file does not say how its images are prepared. Add it with `likeness "
        "models add FILE --architecture onnx --name NAME` and the flags --size, --mean "
        "and --std, or put a preprocessor_config.json beside it.");
  }
  ASSIGN_OR_RETURN(Config config, Config::Read(files, "preprocessor_config.json"));
  if (!config.Has("image_processor_type") && !config.Has("feature_extractor_type")) {
    constexpr std::string_view kRule = "must be given, since the file names no image processor";
    config.Require(
        config.Has("size") || config.Has("size.height") || config.Has("size.shortest_edge"), "size",
        kRule);
    for (const char* key : {"image_mean", "image_std"}) {
      config.Require(config.Has(key) || !config.Flag("do_normalize", true), key, kRule);
    }
  }
  return ReadImageProcessor(config, "ViTImageProcessor");
}

class ImageNetwork : public OnnxNetwork {
 public:
  explicit ImageNetwork(OnnxGraph graph) : OnnxNetwork(std::move(graph)) {}

  absl::Status Load(const ModelFiles& files, Context& context) {
    RETURN_IF_ERROR(FitInput(files));
    // One image at a time where the graph allows it, so that none can affect another.
    ASSIGN_OR_RETURN(const std::optional<int64_t> fixed, FixedBatchSize());
    const int64_t count = outline_.batch_size = fixed.value_or(1);
    RETURN_IF_ERROR(context.RequireMemory(
        4.0 * count * outline_.preprocessing.crop.area() * 3 * sizeof(float), "A batch of images"));

    const at::Tensor images = Patterns(count);
    ASSIGN_OR_RETURN(const auto first, Try({AsInput(images)}, context));
    images.slice(0, 1).zero_();
    ASSIGN_OR_RETURN(const auto second, Try({AsInput(images)}, context));
    RETURN_IF_ERROR(CheckRepeatable(first, second));
    ASSIGN_OR_RETURN(const auto blank,
                     Try({AsInput(Patterns(fixed.value_or(2)).zero_())}, context));
    for (size_t i = 0; i < first.size(); ++i) {
      if (blank[i][0].sizes() != first[i][0].sizes()) return VariesInWidth(i);
      RETURN_IF_ERROR(AddLayer(i, "", "", first[i][0].numel()));
    }
    outline_.default_layer = outline_.layers[0].name;
    return absl::OkStatus();
  }

  void Pass(Batch batch, Recorder& recorder, Workspace& workspace) const override {
    const int64_t count = outline_.batch_size;
    const std::vector<at::Tensor> outputs = RunGraph(
        {AsInput(StackImages(batch, count, outline_.preprocessing.crop, workspace))}, workspace);
    for (size_t i = 0; i < outputs.size(); ++i) {
      ExpectShape(i, outputs[i], count, outline_.layers[i].units);
      recorder.Offer(outline_.layers[i].name, outputs[i]);
    }
  }

 private:
  absl::Status FitInput(const ModelFiles& files) {
    const OnnxGraph::Port& input = graph_.inputs()[0];
    const std::vector<int64_t>& shape = input.shape;
    const std::string takes = absl::StrCat("The graph takes ", DescribePorts(graph_.inputs()));
    const auto is_of_tokens = [](const OnnxGraph::Port& port) {
      return port.shape.size() == 2 && !at::isFloatingType(port.type);
    };
    if (std::ranges::all_of(graph_.inputs(), is_of_tokens)) return BadInput(kTakesOnlyTexts);
    if (graph_.inputs().size() != 1 || shape.size() != 4 || (shape[1] == 3) == (shape[3] == 3)) {
      return BadInput(takes, ". For images it must have one input, [batch, 3, height, width] or ",
                      "[batch, height, width, 3].");
    }
    channels_first_ = shape[1] == 3;
    ASSIGN_OR_RETURN(outline_.preprocessing, ReadStatedPreprocessing(files));
    const Preprocessing& steps = outline_.preprocessing;
    const int64_t height = shape[channels_first_ ? 2 : 1], width = shape[channels_first_ ? 3 : 2];
    if ((height >= 0 && height != steps.crop.height) || (width >= 0 && width != steps.crop.width)) {
      return BadInput(takes, ", but its preprocessing makes images ", steps.crop.height,
                      " high and ", steps.crop.width, " wide. Give the graph's size.");
    }
    const Preprocessing plain;
    const bool levels =
        steps.scale == 1 && steps.mean == plain.mean && steps.deviation == plain.deviation;
    if (!at::isFloatingType(input.type) && !(input.type == at::kByte && levels)) {
      return BadInput(takes, " as integers. They must be uint8, with do_rescale and do_normalize ",
                      "false in preprocessor_config.json.");
    }
    return absl::OkStatus();
  }

  // Images for trials, whose values are from 0 to 2.
  at::Tensor Patterns(int64_t count) const {
    const Size size = outline_.preprocessing.crop;
    const at::Tensor ramp = at::arange(count * size.area() * 3, at::kFloat);
    return ramp.sin().add(1).view({count, size.height, size.width, 3});
  }

  at::Tensor AsInput(const at::Tensor& images) const {
    return channels_first_ ? images.permute({0, 3, 1, 2}) : images;
  }

  bool channels_first_ = true;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Network>> MakeOnnxImageNetwork(OnnxGraph graph,
                                                              const ModelFiles& files,
                                                              Context& context) {
  auto network = std::make_unique<ImageNetwork>(std::move(graph));
  RETURN_IF_ERROR(network->Load(files, context));
  return network;
}

}  // namespace likeness::embedding
