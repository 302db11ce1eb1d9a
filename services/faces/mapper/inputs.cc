#include "services/faces/mapper/inputs.h"

#include <algorithm>
#include <cmath>

#include "common/checkpoints/fresh_tensor.h"
#include "common/data/array.h"
#include "common/data/kinds.h"
#include "common/data/label_at.h"
#include "common/data/table.h"
#include "common/errors/wording.h"
#include "common/rdm_options/checks.h"

namespace likeness::faces {
namespace {

constexpr int64_t kMostLatentUnits = 1024;
constexpr int64_t kMostRows = 64;
constexpr int64_t kBlockFloats = 1 << 18;

absl::Status CheckLatentShape(const v1::Input& latents) {
  const int dimensions = latents.value().array().dimensions_size();
  if ((dimensions == 2 || dimensions == 3) && RowsOf(latents) <= kMostRows &&
      UnitsOf(latents) >= 2 && UnitsOf(latents) <= kMostLatentUnits) {
    return absl::OkStatus();
  }
  return AtField("latents", BadInput(Quoted(latents.label()), " is ", Summarise(latents.value()),
                                     ". Give latents as [stimulus, unit] or [stimulus, row, unit], "
                                     "with 2 to ",
                                     kMostLatentUnits, " units and at most ", kMostRows, " rows."));
}

StimulusAxis AxisOf(const v1::Input& input) {
  const v1::Dimension& stimuli = StimuliIn(input);
  return {input.label(), stimuli.size(), ToVector(stimuli.labels()), &stimuli};
}

}  // namespace

absl::Status CheckFeatureShape(const v1::Input& features) {
  const v1::Array& array = features.value().array();
  if (array.dimensions_size() == 2 && ElementCount(array) > 0) return absl::OkStatus();
  return AtField("features", BadInput(Quoted(features.label()), " is ", Summarise(features.value()),
                                      ". Give one layer's features, as [stimulus, unit]."));
}

absl::StatusOr<StimulusJoin> JoinPairs(const v1::Input& features, const v1::Input& latents,
                                       bool common_only) {
  RETURN_IF_ERROR(CheckFeatureShape(features));
  RETURN_IF_ERROR(CheckLatentShape(latents));
  if (const bool bare = StimuliIn(features).labels().empty();
      bare != StimuliIn(latents).labels().empty()) {
    return BadInput(Quoted((bare ? latents : features).label()), " has stimulus ids and ",
                    Quoted((bare ? features : latents).label()),
                    " has none, so they cannot be matched. Give both their ids: `likeness import` "
                    "takes them in --stimuli.");
  }
  ASSIGN_OR_RETURN(StimulusJoin join, JoinStimuli({AxisOf(features), AxisOf(latents)}, {},
                                                  common_only, /*for_rdm=*/false));
  return join;
}

absl::StatusOr<at::Tensor> ReadStimuli(const v1::Input& input, std::span<const int> places,
                                       Context& context) {
  const v1::Array& array = input.value().array();
  const v1::Dimension& stimuli = StimuliIn(input);
  const int64_t width = ElementCount(array) / stimuli.size();
  RETURN_IF_ERROR(context.RequireMemory(4.0 * places.size() * width + 4.0 * stimuli.size(),
                                        "Reading " + Quoted(input.label())));
  std::vector<int> wanted_as(stimuli.size(), -1);
  for (size_t index = 0; index < places.size(); ++index) wanted_as[places[index]] = index;
  const at::Tensor values = FreshTensor({std::ssize(places), width});
  const ArrayReader reader(array, context.chunks());
  const int64_t block_size = std::max<int64_t>(kBlockFloats / width, 1);
  const int64_t blocks = (stimuli.size() + block_size - 1) / block_size;
  RETURN_IF_ERROR(context.ParallelFor(blocks, [&](int64_t block, int) -> absl::Status {
    const int64_t first = block * block_size;
    const int64_t count = std::min(block_size, stimuli.size() - first);
    std::vector<float> read;
    for (int64_t place = first; place < first + count; ++place) {
      if (wanted_as[place] < 0) continue;
      if (read.empty()) {
        read.resize(count * width);
        RETURN_IF_ERROR(reader.Read(first * width, std::span(read)));
      }
      const auto row = std::span(read).subspan((place - first) * width, width);
      if (!std::ranges::all_of(row, [](float value) { return std::isfinite(value); })) {
        return BadInput(Quoted(input.label()), ": The stimulus ", Quoted(LabelAt(stimuli, place)),
                        " has a value that is missing or infinite. Leave that stimulus out.");
      }
      std::ranges::copy(row, values.data_ptr<float>() + wanted_as[place] * width);
    }
    return absl::OkStatus();
  }));
  return values;
}

absl::StatusOr<std::vector<std::string>> AttributeAt(const v1::Input& input, std::string_view name,
                                                     std::span<const int> places,
                                                     std::string_view field) {
  const v1::Dimension& stimuli = StimuliIn(input);
  ASSIGN_OR_RETURN(const v1::Column* column,
                   AttributeNamed(stimuli.attributes(), name, input.label(), field));
  std::vector<std::string> values;
  for (const int place : places) {
    if (!values.emplace_back(CellText(*column, place)).empty()) continue;
    return AtField(
        field, BadInput(Quoted(input.label()), ": The stimulus ", Quoted(LabelAt(stimuli, place)),
                        " has no ", Quoted(column->name()), ". Give every stimulus one."));
  }
  return values;
}

}  // namespace likeness::faces
