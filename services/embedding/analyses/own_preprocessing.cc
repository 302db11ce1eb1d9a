#include "services/embedding/analyses/own_preprocessing.h"

#include <algorithm>
#include <cmath>

#include "common/checkpoints/processors.h"
#include "common/data/chunks.h"
#include "common/data/table.h"
#include "common/models/families.h"

namespace likeness::embedding {
namespace {

absl::StatusOr<std::string> ThreeNumbers(const google::protobuf::RepeatedField<double>& numbers,
                                         std::string_view field, bool positive) {
  const auto is_fit = [&](double number) {
    return std::abs(number) <= 1 && (number > 0 || !positive);
  };
  if ((numbers.size() != 1 && numbers.size() != 3) || !std::ranges::all_of(numbers, is_fit)) {
    return AtField(field, BadInput(field, " must be three numbers, or one for all, ",
                                   positive ? "above 0 and " : "",
                                   "at most 1. Divide levels from 0 to 255 by 255."));
  }
  const auto at = [&](int channel) { return FormatNumber(numbers[channel % numbers.size()]); };
  return absl::StrCat("[", at(0), ", ", at(1), ", ", at(2), "]");
}

// The text of an image processor that transformers reads too. Empty if the request states none.
absl::StatusOr<std::string> ProcessorText(const v1::AddModelRequest& request) {
  const int stated = request.has_size() + !request.mean().empty() + !request.deviation().empty();
  if (stated == 0 && !request.has_resize() && !request.stretch() && request.interpolation() == 0) {
    return "";
  }
  if (stated < 3) {
    return BadInput(
        "A preprocessing of your own needs all of `size`, `mean` and `std`, as the "
        "network had them in training.");
  }
  const int resize = request.has_resize() ? request.resize() : request.size();
  if (resize < request.size()) {
    return AtField("resize",
                   BadInput("resize must be at least the size of the crop, ", request.size(), "."));
  }
  ASSIGN_OR_RETURN(const std::string mean, ThreeNumbers(request.mean(), "mean", false));
  ASSIGN_OR_RETURN(const std::string deviation,
                   ThreeNumbers(request.deviation(), "deviation", true));
  const int pillow_filter = request.interpolation() == v1::INTERPOLATION_LANCZOS   ? 1
                            : request.interpolation() == v1::INTERPOLATION_BICUBIC ? 3
                                                                                   : 2;
  const auto square = [](int side) {
    return absl::StrCat(R"({"height": )", side, R"(, "width": )", side, "}");
  };
  return absl::StrCat(
      R"({"image_processor_type": "BitImageProcessor", ")", kAsTorchvision, R"(": true, "size": )",
      request.stretch() ? square(resize) : absl::StrCat(R"({"shortest_edge": )", resize, "}"),
      R"(, "crop_size": )", square(request.size()), R"(, "resample": )", pillow_filter,
      R"(, "image_mean": )", mean, R"(, "image_std": )", deviation, "}\n");
}

}  // namespace

absl::StatusOr<bool> SetOwnPreprocessing(const v1::AddModelRequest& request, v1::Model& model,
                                         Context& context) {
  ASSIGN_OR_RETURN(const std::string text, ProcessorText(request));
  if (text.empty()) return false;
  const absl::StatusOr<Family> family = FamilyOf(model, context.chunks());
  if (family.ok() && (!family->takes_images || model.architecture() == "mtcnn")) {
    return BadInput("`size`, `mean` and `std` are for a network that embeds images.");
  }
  auto& files = *model.mutable_files();
  const auto is_processor = [](const v1::File& file) {
    return file.path().ends_with("processor_config.json");
  };
  files.erase(std::remove_if(files.begin(), files.end(), is_processor), files.end());
  ASSIGN_OR_RETURN(*files.Add(), WriteFile("preprocessor_config.json", text, context));
  std::ranges::sort(files, {}, &v1::File::path);
  return true;
}

}  // namespace likeness::embedding
