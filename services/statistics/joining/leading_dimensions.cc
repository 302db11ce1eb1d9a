#include "services/statistics/joining/leading_dimensions.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace likeness::statistics {

LeadingDimensions::LeadingDimensions(const v1::Array& array, int own) {
  for (int d = 0; d < array.dimensions_size() - own; ++d) {
    if (array.dimensions(d).size() > 1) dimensions_.push_back(&array.dimensions(d));
    count_ *= array.dimensions(d).size();
  }
}

std::vector<std::string> LeadingDimensions::names() const {
  std::vector<std::string> names;
  for (const v1::Dimension* dimension : dimensions_) names.push_back(dimension->name());
  return names;
}

std::string LeadingDimensions::LabelOf(int64_t index, std::span<const std::string> ignored) const {
  std::string label;
  int64_t stride = count_;
  for (const v1::Dimension* dimension : dimensions_) {
    stride /= dimension->size();
    if (std::ranges::count(ignored, dimension->name()) > 0) continue;
    const int64_t place = index / stride % dimension->size();
    absl::StrAppend(
        &label, label.empty() ? "" : "/",
        dimension->labels().empty() ? absl::StrCat(place + 1) : dimension->labels(place));
  }
  return label;
}

}  // namespace likeness::statistics
