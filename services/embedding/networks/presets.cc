#include "services/embedding/networks/presets.h"

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "common/errors/wording.h"

namespace likeness::embedding {
namespace {

struct Preset {
  std::string_view name;
  std::string_view architecture;  // As timm's config.json has it, or as load.cc's table does.
  std::string_view transform;     // timm's "pretrained_cfg".
};

// Resized to 256 on the shorter side, and cropped.
constexpr std::string_view kImageNet = R"({
    "input_size": [3, 224, 224], "interpolation": "bilinear", "crop_pct": 0.875,
    "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]})";

// torchvision's second generation of weights: resized to 232, and cropped.
constexpr std::string_view kImageNetV2 = R"({
    "input_size": [3, 224, 224], "interpolation": "bilinear", "crop_pct": 0.965,
    "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]})";

// Means of 129.1863, 104.7624 and 93.5940 are taken from levels of 0 to 255.
constexpr std::string_view kVggFace = R"({
    "input_size": [3, 224, 224], "interpolation": "bilinear", "crop_pct": 1, "crop_mode": "squash",
    "mean": [0.506612859987745, 0.410832872577742, 0.367035151462929], "std": 0.00392156862745098})";

constexpr std::string_view kVggFace2 = R"({
    "input_size": [3, 224, 224], "interpolation": "bilinear", "crop_pct": 0.875,
    "mean": 0.5, "std": 0.5})";

// Stretched to 256, and cropped.
constexpr std::string_view kResMem = R"({
    "input_size": [3, 227, 227], "interpolation": "bilinear", "crop_pct": 0.88671875,
    "crop_mode": "squash", "mean": 0, "std": 1})";

constexpr Preset kPresets[] = {
    {"alexnet", "alexnet", kImageNet},
    {"vgg11", "vgg11", kImageNet},
    {"vgg11_bn", "vgg11_bn", kImageNet},
    {"vgg13", "vgg13", kImageNet},
    {"vgg13_bn", "vgg13_bn", kImageNet},
    {"vgg16", "vgg16", kImageNet},
    {"vgg16_bn", "vgg16_bn", kImageNet},
    {"vgg19", "vgg19", kImageNet},
    {"vgg19_bn", "vgg19_bn", kImageNet},
    {"vgg-face", "vgg-face", kVggFace},
    {"vggface2", "vggface2", kVggFace2},
    {"resmem", "resmem", kResMem},
    {"resnet18", "resnet18", kImageNet},
    {"resnet26", "resnet26", kImageNet},
    {"resnet34", "resnet34", kImageNet},
    {"resnet50", "resnet50", kImageNet},
    {"resnet50-v2", "resnet50", kImageNetV2},
    {"resnet101", "resnet101", kImageNet},
    {"resnet101-v2", "resnet101", kImageNetV2},
    {"resnet152", "resnet152", kImageNet},
    {"resnet152-v2", "resnet152", kImageNetV2},
    {"wide_resnet50_2", "wide_resnet50_2", kImageNet},
    {"wide_resnet50_2-v2", "wide_resnet50_2", kImageNetV2},
    {"wide_resnet101_2", "wide_resnet101_2", kImageNet},
    {"wide_resnet101_2-v2", "wide_resnet101_2", kImageNetV2},
};

// Resized to 242 on the shorter side, and cropped.
constexpr std::string_view kTorchvisionLarge = R"({
    "input_size": [3, 224, 224], "interpolation": "bilinear", "crop_pct": 0.925})";
constexpr std::string_view kTimmVit = R"({
    "input_size": [3, 224, 224], "interpolation": "bicubic", "crop_pct": 0.9,
    "mean": 0.5, "std": 0.5})";
constexpr std::string_view kTimmVit384 = R"({
    "input_size": [3, 384, 384], "interpolation": "bicubic", "crop_pct": 1,
    "mean": 0.5, "std": 0.5})";
constexpr std::string_view kTimmDinov2 = R"({
    "input_size": [3, 518, 518], "interpolation": "bicubic", "crop_pct": 1})";

// torchvision's, and then timm's, each with the transform of its usual weights.
constexpr Preset kVitPresets[] = {
    {"vit_b_16", "vit_base_patch16_224", kImageNet},
    {"vit_b_32", "vit_base_patch32_224", kImageNet},
    {"vit_l_16", "vit_large_patch16_224", kTorchvisionLarge},
    {"vit_l_32", "vit_large_patch32_224", kImageNet},
    {"vit_tiny_patch16_224", "vit_tiny_patch16_224", kTimmVit},
    {"vit_small_patch16_224", "vit_small_patch16_224", kTimmVit},
    {"vit_small_patch32_224", "vit_small_patch32_224", kTimmVit},
    {"vit_base_patch16_224", "vit_base_patch16_224", kTimmVit},
    {"vit_base_patch32_224", "vit_base_patch32_224", kTimmVit},
    {"vit_large_patch16_224", "vit_large_patch16_224", kTimmVit},
    {"vit_large_patch32_224", "vit_large_patch32_224", kTimmVit},
    {"vit_tiny_patch16_384", "vit_tiny_patch16_384", kTimmVit384},
    {"vit_small_patch16_384", "vit_small_patch16_384", kTimmVit384},
    {"vit_small_patch32_384", "vit_small_patch32_384", kTimmVit384},
    {"vit_base_patch16_384", "vit_base_patch16_384", kTimmVit384},
    {"vit_base_patch32_384", "vit_base_patch32_384", kTimmVit384},
    {"vit_large_patch16_384", "vit_large_patch16_384", kTimmVit384},
    {"vit_large_patch32_384", "vit_large_patch32_384", kTimmVit384},
    {"vit_small_patch14_dinov2", "vit_small_patch14_dinov2", kTimmDinov2},
    {"vit_base_patch14_dinov2", "vit_base_patch14_dinov2", kTimmDinov2},
    {"vit_large_patch14_dinov2", "vit_large_patch14_dinov2", kTimmDinov2},
};

// OpenAI's, by their "model_cfg" in open_clip, whose defaults are those of ViT-B/16.
constexpr std::pair<std::string_view, std::string_view> kClipPresets[] = {
    {"clip_vit_b_32", R"("embed_dim": 512, "vision_cfg": {"patch_size": 32})"},
    {"clip_vit_b_16", R"("embed_dim": 512)"},
    {"clip_vit_l_14", R"("embed_dim": 768, "text_cfg": {"width": 768, "heads": 12},
        "vision_cfg": {"patch_size": 14, "layers": 24, "width": 1024})"},
    {"clip_vit_l_14_336", R"("embed_dim": 768, "text_cfg": {"width": 768, "heads": 12},
        "vision_cfg": {"patch_size": 14, "layers": 24, "width": 1024, "image_size": 336})"},
};

}  // namespace

absl::StatusOr<Config> PresetConfig(std::string_view architecture) {
  std::vector<std::string> names;
  for (const auto presets : {std::span<const Preset>(kPresets), {kVitPresets}}) {
    for (const Preset& preset : presets) {
      names.emplace_back(preset.name);
      if (preset.name != architecture) continue;
      return Config::Parse(preset.name,
                           absl::StrCat(R"({"architecture": ")", preset.architecture,
                                        R"(", "pretrained_cfg": )", preset.transform, "}"));
    }
  }
  for (const auto& [name, options] : kClipPresets) {
    names.emplace_back(name);
    if (name != architecture) continue;
    return Config::Parse(name,
                         absl::StrCat(R"({"model_cfg": {"quick_gelu": true, )", options, "}}"));
  }
  names.insert(names.end(), {"stylegan2", "e4e"});  // These need no configuration.
  return BadInput("No architecture is called ", Quoted(architecture), ".",
                  DidYouMean(architecture, names), " They are ", QuotedList(names, names.size()),
                  ".");
}

absl::Status CheckMaker(std::string_view architecture, const TensorIndex& tensors) {
  const auto refuse = [&](std::string_view maker, std::string_view fitting) {
    return BadInput("Its tensors have the names of ", maker, ", whose images are prepared ",
                    "otherwise than for ", Quoted(architecture), ". Add it as ", fitting,
                    ", or state the preprocessing with `size`, `mean` and `std`.");
  };
  if (tensors.contains("conv1_1.weight") && architecture != "vgg-face") {
    return refuse("a conversion from Caffe", "\"vgg-face\" if it is that");
  }
  const bool is_timms = architecture.find("_patch") != architecture.npos;
  if (tensors.contains("class_token") && is_timms) {
    return refuse("torchvision", "\"vit_b_16\" or the like");
  }
  if (tensors.contains("cls_token") && !is_timms) {
    return refuse("timm", "\"vit_base_patch16_224\" or the like");
  }
  return absl::OkStatus();
}

}  // namespace likeness::embedding
