#include "common/checkpoints/e4e_layout.h"

#include <algorithm>

#include "common/checkpoints/tensor_index.h"
#include "common/checkpoints/training_options.h"
#include "common/errors/wording.h"

namespace likeness {
namespace {

constexpr int64_t kMostChannels = 2048;
constexpr int64_t kMostRows = 18;
constexpr int64_t kLastSide = 16;

// Lists the tensors that an encoder of the file's sizes has.
class Survey {
 public:
  Survey(const Weights& weights, EncoderLayout& layout) : weights_(weights), layout_(layout) {}

  absl::Status Backbone() {
    ASSIGN_OR_RETURN(int64_t width, Width("input_layer.0.weight"));
    Add("input_layer.0.weight", {width, 3, 3, 3});
    AddNorm("input_layer.1", width);
    Add("input_layer.2.weight", {width});
    int64_t side = kEncoderImageSide;
    std::map<int64_t, int64_t> widths;  // By the side of the map.
    for (int i = 0; i == 0 || Has(absl::StrCat("body.", i, ".res_layer.1.weight")); ++i) {
      const std::string unit = absl::StrCat("body.", i, ".");
      ASSIGN_OR_RETURN(const int64_t outputs, Width(unit + "res_layer.1.weight"));
      ASSIGN_OR_RETURN(const int64_t squeezed, Width(unit + "res_layer.5.fc1.weight"));
      AddUnit(unit, width, outputs, squeezed);
      const bool halves = i == 0 || outputs != width;
      layout_.backbone.push_back({width, outputs, side, halves});
      if (halves) side /= 2;
      widths[side] = width = outputs;
    }
    if (side != kLastSide) return BadInput("Its encoder's backbone does not have four stages.");
    layout_.units = width;
    AddAffine("latlayer1", {width, widths[32], 1, 1});
    AddAffine("latlayer2", {width, widths[64], 1, 1});
    return absl::OkStatus();
  }

  absl::Status Heads() {
    const int64_t units = layout_.units;
    int64_t& rows = layout_.rows;
    for (; rows == 0 || Has(absl::StrCat("styles.", rows, ".linear.weight")); ++rows) {
      for (int64_t side = EncoderLayout::MapSide(rows), i = 0; side > 1; side /= 2, i += 2) {
        AddAffine(absl::StrCat("styles.", rows, ".convs.", i), {units, units, 3, 3});
      }
      AddAffine(absl::StrCat("styles.", rows, ".linear"), {units, units});
    }
    if (rows <= kMostRows) return absl::OkStatus();
    return BadInput("Its encoder gives ", rows, " rows, and a generator has at most ", kMostRows,
                    ".");
  }

 private:
  bool Has(const std::string& name) const { return weights_.Has("encoder." + name); }

  absl::StatusOr<int64_t> Width(const std::string& name) const {
    const int64_t width = weights_.Rows("encoder." + name);
    if (width >= 1 && width <= kMostChannels) return width;
    if (Has(name)) {
      return BadInput("The tensor ", Quoted("encoder." + name), " has ", width,
                      " channels, and may have from 1 to ", kMostChannels, ".");
    }
    return BadInput("It has no tensor ", Quoted("encoder." + name),
                    ", so it is not a whole checkpoint of e4e, such as e4e_ffhq_encode.pt.");
  }

  void Add(const std::string& name, std::vector<int64_t> shape) {
    layout_.shapes["encoder." + name] = std::move(shape);
  }
  void AddAffine(const std::string& name, const std::vector<int64_t>& shape) {
    Add(name + ".weight", shape);
    Add(name + ".bias", {shape[0]});
  }
  void AddNorm(const std::string& name, int64_t width) {
    for (const char* part : {".weight", ".bias", ".running_mean", ".running_var"}) {
      Add(name + part, {width});
    }
  }
  void AddUnit(const std::string& unit, int64_t inputs, int64_t outputs, int64_t squeezed) {
    AddNorm(unit + "res_layer.0", inputs);
    Add(unit + "res_layer.1.weight", {outputs, inputs, 3, 3});
    Add(unit + "res_layer.2.weight", {outputs});
    Add(unit + "res_layer.3.weight", {outputs, outputs, 3, 3});
    AddNorm(unit + "res_layer.4", outputs);
    Add(unit + "res_layer.5.fc1.weight", {squeezed, outputs, 1, 1});
    Add(unit + "res_layer.5.fc2.weight", {outputs, squeezed, 1, 1});
    if (inputs == outputs) return;
    Add(unit + "shortcut_layer.0.weight", {outputs, inputs, 1, 1});
    AddNorm(unit + "shortcut_layer.1", outputs);
  }

  const Weights& weights_;
  EncoderLayout& layout_;
};

absl::Status ReadKind(const ModelFiles& files, const Weights& weights, EncoderLayout& layout) {
  ASSIGN_OR_RETURN(const std::string name, FindWeightsFile(files));
  ASSIGN_OR_RETURN(auto options, ReadTrainingOptions(files.at(name)));
  const std::string& type = options["encoder_type"];
  if (type.empty()) {
    return BadInput(
        "It has no \"opts\" with an \"encoder_type\", which alone tells e4e from pSp. Give the "
        "whole checkpoint, as training saved it.");
  }
  if (type != "Encoder4Editing" && type != "GradualStyleEncoder") {
    return BadInput("Its \"encoder_type\" is ", Quoted(type),
                    ", and Likeness implements only Encoder4Editing (e4e) and GradualStyleEncoder "
                    "(pSp).");
  }
  layout.has_deltas = type == "Encoder4Editing";
  const std::string& from_mean = options["start_from_latent_avg"];
  layout.has_mean = from_mean.empty() ? weights.Has("latent_avg") : from_mean != "0";
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<EncoderLayout> ReadEncoderLayout(const ModelFiles& files, Weights& weights) {
  EncoderLayout layout = {};
  Survey survey(weights, layout);
  RETURN_IF_ERROR(survey.Backbone());
  RETURN_IF_ERROR(ReadKind(files, weights, layout));
  RETURN_IF_ERROR(survey.Heads());
  if (layout.has_mean) {
    // One row may stand for all.
    const auto stored = weights.Shape("latent_avg");
    const bool one_row =
        stored == std::vector{layout.units} || stored == std::vector<int64_t>{1, layout.units};
    layout.shapes["latent_avg"] = one_row ? *stored : std::vector{layout.rows, layout.units};
  }
  for (const auto& [name, shape] : layout.shapes) {
    if (weights.Shape(name) != shape) return weights.Read(name, shape).status();  // It says how.
  }
  for (const auto& [name, shape] : layout.shapes) weights.Skip("^" + name);
  weights.Skip("^decoder.");
  weights.Skip("^latent_avg");
  RETURN_IF_ERROR(weights.CheckAllRead());
  return layout;
}

absl::StatusOr<std::map<std::string, at::Tensor>> ReadEncoderPart(const EncoderLayout& layout,
                                                                  const std::string& start,
                                                                  Weights& weights) {
  std::map<std::string, at::Tensor> tensors;
  for (auto each = layout.shapes.lower_bound(start);
       each != layout.shapes.end() && each->first.starts_with(start); ++each) {
    const auto& [name, shape] = *each;
    ASSIGN_OR_RETURN(const at::Tensor tensor, weights.Read(name, shape));
    if (name.ends_with("running_var") && tensor.min().item<float>() < 0) {
      return BadInput("The tensor ", Quoted(name), " has negative values.");
    }
    tensors[name.substr(start.size())] = tensor;
  }
  return tensors;
}

absl::Status CheckLatentSizes(const EncoderLayout& layout, const StyleGan& decoder) {
  if (layout.rows == decoder.rows() && layout.units == decoder.units()) return absl::OkStatus();
  return BadInput("Its encoder gives latents of ", layout.rows, " × ", layout.units,
                  ", and its decoder takes ", decoder.rows(), " × ", decoder.units(), ".");
}

absl::StatusOr<EncoderLayout> CheckEncoder(const ModelFiles& files, const StyleGan& decoder) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Weights> weights, OpenWeights(files));
  ASSIGN_OR_RETURN(const EncoderLayout layout, ReadEncoderLayout(files, *weights));
  RETURN_IF_ERROR(CheckLatentSizes(layout, decoder));
  for (const auto& [name, shape] : layout.shapes) {
    RETURN_IF_ERROR(ReadEncoderPart(layout, name, *weights).status());
  }
  return layout;
}

}  // namespace likeness
