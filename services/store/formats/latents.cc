// A generator's latents, as float32 [stimulus, unit] or [stimulus, row, unit], from any format.
#include <algorithm>
#include <cmath>

#include "common/data/array.h"
#include "common/errors/wording.h"
#include "services/store/formats/arrays/npy.h"
#include "services/store/formats/arrays/variables.h"
#include "services/store/formats/labels.h"
#include "services/store/formats/text/tables.h"

namespace likeness::store {
namespace {

constexpr int64_t kMostValuesOfOne = 1 << 20;

// Only the generator can tell one face's W+ from several faces' W, so a matrix stays as it is.
absl::StatusOr<LabelledTensor> Arrange(Tensor tensor) {
  std::vector<int64_t> sizes = tensor.shape;
  // Stacking batches of one leaves axes of size 1, and MATLAB makes a vector a column.
  if (sizes.size() > 3) std::erase(sizes, 1);
  if (sizes.size() == 2 && sizes[1] == 1) sizes.pop_back();
  if (sizes.size() > 3 || sizes.empty()) {
    return BadInput("It holds ", tensor.ShapeText(),
                    " elements. Latents are [stimulus, unit] or [stimulus, row, unit].");
  }
  std::vector dimensions = {MakeDimension(kStimulusDimension, sizes.size() > 1 ? sizes[0] : 1)};
  if (sizes.size() == 3) dimensions.push_back(MakeDimension("row", sizes[1]));
  dimensions.push_back(MakeDimension(kUnitDimension, sizes.back()));
  return LabelledTensor{std::move(tensor), std::move(dimensions)};
}

absl::StatusOr<LabelledTensor> FromVariables(const v1::File& file, FileFormat format,
                                             Importing& importing) {
  ASSIGN_OR_RETURN(const std::vector<Variable> variables,
                   ReadVariables(file, format, importing.context));
  const auto fits = [](const Variable& variable) { return variable.tensor->rank() > 0; };
  ASSIGN_OR_RETURN(const auto chosen, ChooseVariables(variables, fits, false, importing));
  ASSIGN_OR_RETURN(LabelledTensor latents, Arrange(*chosen[0].variable->tensor));
  const int64_t counts[] = {latents.dimensions[0].size()};
  ASSIGN_OR_RETURN(const auto ids, FindStimulusIds(variables, chosen[0], counts, importing));
  latents.dimensions[0].mutable_labels()->Add(ids.begin(), ids.end());
  return latents;
}

absl::StatusOr<LabelledTensor> ReadLatents(const DataFile& file, Importing& importing) {
  ASSIGN_OR_RETURN(const FileFormat format, FormatOf(*file.file, importing.context));
  if (format == FileFormat::kText) return ReadFeatureTable(*file.file, importing);
  if (format != FileFormat::kNpy) return FromVariables(*file.file, format, importing);
  ASSIGN_OR_RETURN(LabelledTensor npy, ReadNpy(file, importing));
  return npy.dimensions.empty() ? Arrange(std::move(npy.tensor)) : npy;
}

absl::Status CheckAreLatents(const std::vector<v1::Dimension>& dimensions) {
  std::vector<std::string> names;
  for (const v1::Dimension& dimension : dimensions) names.push_back(dimension.name());
  if (names.size() <= 3 && names[0] == kStimulusDimension && names.back() == kUnitDimension) {
    return absl::OkStatus();
  }
  return BadInput("Its dimensions are ", QuotedList(names),
                  ", and latents are [stimulus, unit] or [stimulus, row, unit].");
}

absl::StatusOr<v1::Array> WriteLatents(LabelledTensor latents, Context& context) {
  v1::Dimension& stimuli = latents.dimensions[0];
  const int64_t each = latents.tensor.elements() / stimuli.size();
  if (each > kMostValuesOfOne) {
    return BadInput("It has ", each, " values for each stimulus, more than any generator takes.");
  }
  const std::vector<int> order = SortByLabels(stimuli);
  TensorReader<float> reader(latents.tensor, context.memory_budget() / 2);
  ArrayWriter<float> writer(latents.dimensions, context);
  std::vector<float> latent(each);
  context.BeginStage("Reading latents", stimuli.size());
  for (int64_t i = 0; i < stimuli.size(); ++i) {
    RETURN_IF_ERROR(context.KeepGoing());
    const int64_t source = order.empty() ? i : order[i];
    RETURN_IF_ERROR(reader.Read(source * each, latent));
    if (!std::ranges::all_of(latent, [](float x) { return std::isfinite(x); })) {
      return BadInput("Latent ", source + 1,
                      stimuli.labels().empty() ? "" : " (" + Quoted(stimuli.labels(i)) + ")",
                      ", counting from 1, holds NaN or a value that is infinite as float32. Leave "
                      "it out, or compute it again.");
    }
    RETURN_IF_ERROR(writer.Append(latent));
    context.Advance();
  }
  return writer.Finish();
}

}  // namespace

absl::StatusOr<v1::Data> ImportLatents(Importing& importing) {
  ASSIGN_OR_RETURN(const std::vector<DataFile> files, DataFiles(importing));
  RETURN_IF_ERROR(CheckIsOneFile(files, "Latents"));
  return importing.InFile(files[0].file->path(), [&]() -> absl::StatusOr<v1::Data> {
    ASSIGN_OR_RETURN(LabelledTensor latents, ReadLatents(files[0], importing));
    RETURN_IF_ERROR(CheckAreLatents(latents.dimensions));
    RETURN_IF_ERROR(LabelStimuli(latents.dimensions[0], importing));
    v1::Data data;
    ASSIGN_OR_RETURN(*data.mutable_array(), WriteLatents(std::move(latents), importing.context));
    return data;
  });
}

}  // namespace likeness::store
