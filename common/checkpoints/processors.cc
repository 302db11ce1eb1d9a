#include "common/checkpoints/processors.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "common/errors/wording.h"

namespace likeness {
namespace {

using Triple = std::array<double, 3>;

constexpr Triple kClipMean = {0.48145466, 0.4578275, 0.40821073};
constexpr Triple kClipDeviation = {0.26862954, 0.26130258, 0.27577711};

// An image processor of transformers, with the defaults for options that a file leaves out.
struct Processor {
  std::string_view name;
  int resample;
  int64_t size;
  bool size_is_shorter_side;
  bool crops = false;
  // Below 384 pixels it resizes to size / crop_pct and crops to size; from there it stretches.
  bool has_crop_pct = false;
  Triple mean = {0.5, 0.5, 0.5};
  Triple deviation = {0.5, 0.5, 0.5};
};

constexpr Processor kProcessors[] = {
    {"ViT", 2, 224, false},
    {"ConvNext", 3, 384, true, false, true},
    {"Bit", 3, 224, true, true, false, kClipMean, kClipDeviation},
    {"CLIP", 3, 224, true, true, false, kClipMean, kClipDeviation},
};

Triple ReadTriple(Config& config, std::string_view key, Triple fallback) {
  const std::vector<double> values = config.Numbers(key, {fallback.begin(), fallback.end()});
  if (values.size() == 1) return {values[0], values[0], values[0]};
  config.Require(values.size() == 3, key, "must have three values");
  return values.size() == 3 ? Triple{values[0], values[1], values[2]} : fallback;
}

Triple ReadDeviations(Config& config, std::string_view key, Triple fallback) {
  const Triple values = ReadTriple(config, key, fallback);
  config.Require(std::ranges::min(values) > 0, key, "must be positive");
  return values;
}

// A number, [height, width], or an object with both.
Size ReadSize(Config& config, const std::string& key, int64_t fallback) {
  const std::vector<int64_t> sides = config.Counts(key, {fallback}, kLongestInputSide);
  config.Require(sides.size() <= 2 && config.Has(key + ".width") == config.Has(key + ".height"),
                 key, "must give a height and a width");
  return {config.Count(key + ".width", sides.back(), kLongestInputSide),
          config.Count(key + ".height", sides.front(), kLongestInputSide)};
}

// The side that leaves `cropped` pixels when the share under `key` is kept.
int64_t SideBeforeCrop(Config& config, std::string_view key, int64_t cropped) {
  const double share = config.Number(key, 0.875);
  config.Require(share >= 0.1 && share <= 1, key, "must be from 0.1 to 1");
  return static_cast<int64_t>(cropped / std::max(share, 0.1));
}

void ReadGeometry(Config& config, const Processor& processor, Preprocessing& steps) {
  config.Require(config.Flag("do_resize", true), "do_resize", "must be true");
  const Size size = ReadSize(config, "size", processor.size);
  const bool two_sides = config.Has("size.height") || config.Numbers("size", {}).size() == 2;
  if (config.Has("size.shortest_edge") || (processor.size_is_shorter_side && !two_sides)) {
    steps.shorter_side = config.Count("size.shortest_edge", size.width, kLongestInputSide);
  } else {
    steps.crop = steps.stretched = size;
  }
  if (processor.has_crop_pct) {
    config.Require(steps.shorter_side > 0, "size", "must give the shortest edge");
    steps.crop = {steps.shorter_side, steps.shorter_side};
    steps.shorter_side = SideBeforeCrop(config, "crop_pct", steps.shorter_side);
    if (steps.crop.width >= 384) {
      steps.shorter_side = 0;
      steps.stretched = steps.crop;
    }
  }
  const Size crop = ReadSize(config, "crop_size", 224);
  if (config.Flag("do_center_crop", processor.crops)) {
    config.Require(!processor.has_crop_pct, "do_center_crop", "cannot be combined with crop_pct");
    config.Require(crop.width <= std::max(steps.shorter_side, steps.stretched.width) &&
                       crop.height <= std::max(steps.shorter_side, steps.stretched.height),
                   "crop_size", "must not exceed the size");
    steps.crop = crop;
  }
  config.Require(steps.crop.area() > 0, "do_center_crop",
                 "must be true, or images of different shapes would get different units");
}

}  // namespace

absl::StatusOr<Config> ReadProcessorOptions(const ModelFiles& files) {
  if (files.contains("preprocessor_config.json") || !files.contains("processor_config.json")) {
    return Config::Read(files, "preprocessor_config.json");
  }
  ASSIGN_OR_RETURN(const Config whole, Config::Read(files, "processor_config.json"));
  return whole.Inner("image_processor");
}

absl::StatusOr<Preprocessing> ReadImageProcessor(Config& config, std::string_view usual_processor) {
  const std::string type =
      config.Text("image_processor_type", config.Text("feature_extractor_type", usual_processor));
  const std::string name = absl::StrReplaceAll(
      type, {{"ImageProcessor", ""}, {"FeatureExtractor", ""}, {"Fast", ""}, {"Pil", ""}});
  const Processor* processor = std::ranges::find(kProcessors, name, &Processor::name);
  config.Require(processor != std::end(kProcessors), "image_processor_type",
                 absl::StrCat("is ", Quoted(type), ", which Likeness does not implement"));
  RETURN_IF_ERROR(config.status());

  Preprocessing steps;
  ReadGeometry(config, *processor, steps);
  steps.round_margin_to_even = steps.tall_images_height_first = config.Flag(kAsTorchvision, false);
  const double resample = config.Number("resample", processor->resample);
  const auto filter = std::ranges::find(Filters(), resample, &Filter::pillow_code);
  config.Require(filter != Filters().end(), "resample",
                 "must be 1 (Lanczos), 2 (bilinear) or 3 (bicubic)");
  const double scale = config.Number("rescale_factor", 1.0 / 255);
  if (config.Flag("do_rescale", true)) steps.scale = scale;
  const Triple mean = ReadTriple(config, "image_mean", processor->mean);
  const Triple deviation = ReadDeviations(config, "image_std", processor->deviation);
  if (config.Flag("do_normalize", true)) {
    steps.mean = mean;
    steps.deviation = deviation;
  }
  for (const char* key : {"do_pad", "use_square_size"}) {
    config.Require(!config.Flag(key, false), key, "must be false");
  }
  config.Require(config.Flag("default_to_square", !processor->size_is_shorter_side) !=
                     processor->size_is_shorter_side,
                 "default_to_square", "must have the processor's usual value");
  config.Ignore({"data_format", "device", "disable_grouping", "do_convert_rgb", "processor_class",
                 "return_tensors"});
  RETURN_IF_ERROR(config.Finish());
  steps.filter = &*filter;
  return steps;
}

absl::StatusOr<Preprocessing> ReadTimmTransform(Config& config) {
  const auto key = [](std::string_view name) { return absl::StrCat("pretrained_cfg.", name); };
  const std::vector<int64_t> input = config.Counts(key("input_size"), {}, kLongestInputSide);
  config.Require(input.size() == 3 && input[0] == 3 && input[1] == input[2], key("input_size"),
                 "must be [3, N, N]");
  RETURN_IF_ERROR(config.status());

  Preprocessing steps{
      .tall_images_height_first = true, .crop = {input[1], input[1]}, .round_margin_to_even = true};
  const int64_t side = SideBeforeCrop(config, key("crop_pct"), input[1]);
  if (config.OneOf(key("crop_mode"), {"center", "squash"}) == "center") {
    steps.shorter_side = side;
  } else {
    steps.stretched = {side, side};
  }
  std::vector<std::string> filters;
  for (const Filter& filter : Filters()) filters.emplace_back(filter.name);
  const std::string filter = config.OneOf(key("interpolation"), filters);
  steps.filter = &*std::ranges::find(Filters(), filter, &Filter::name);
  steps.scale = 1.0 / 255;
  steps.mean = ReadTriple(config, key("mean"), {0.485, 0.456, 0.406});
  steps.deviation = ReadDeviations(config, key("std"), {0.229, 0.224, 0.225});
  const std::vector<int64_t> built_for =
      config.Counts("model_args.img_size", {input[1]}, kLongestInputSide);
  config.Require(std::ranges::count(built_for, input[1]) == std::ssize(built_for),
                 "model_args.img_size", "must equal the input size");
  // The rest describes the weights: their licence, their paper, other sizes that they suit.
  config.Ignore({"pretrained_cfg"});
  RETURN_IF_ERROR(config.status());
  return steps;
}

absl::StatusOr<Preprocessing> ReadOpenClipTransform(Config& config) {
  const auto key = [](std::string_view name) { return absl::StrCat("preprocess_cfg.", name); };
  const Size input = ReadSize(config, "model_cfg.vision_cfg.image_size", 224);
  config.Require(input.width == input.height, "model_cfg.vision_cfg.image_size", "must be square");
  Preprocessing steps{
      .tall_images_height_first = true, .crop = input, .round_margin_to_even = true};
  if (config.OneOf(key("resize_mode"), {"shortest", "squash"}) == "shortest") {
    steps.shorter_side = input.width;
  } else {
    steps.stretched = input;
  }
  const std::string filter = config.OneOf(key("interpolation"), {"bicubic", "bilinear", "random"});
  if (filter == "bilinear") steps.filter = &*std::ranges::find(Filters(), filter, &Filter::name);
  steps.scale = 1.0 / 255;
  steps.mean = ReadTriple(config, key("mean"), kClipMean);
  steps.deviation = ReadDeviations(config, key("std"), kClipDeviation);
  config.OneOf(key("mode"), {"RGB"});
  // open_clip overwrites the size with the network's, and fills only what it has padded.
  config.Ignore({key("size"), key("fill_color")});
  RETURN_IF_ERROR(config.status());
  return steps;
}

}  // namespace likeness
