// Features, [..., stimulus, unit], from any format. They stream, unless their format cannot.
#include <algorithm>
#include <cmath>

#include "common/data/array.h"
#include "common/data/names.h"
#include "common/errors/wording.h"
#include "services/store/formats/arrays/matlab_import.h"
#include "services/store/formats/arrays/npy.h"
#include "services/store/formats/arrays/rsatoolbox.h"
#include "services/store/formats/arrays/splicer.h"
#include "services/store/formats/arrays/variables.h"
#include "services/store/formats/labels.h"
#include "services/store/formats/text/tables.h"

namespace likeness::store {
namespace {

// Names the axes of a bare array. Knowing the number of stimuli (or else 0) finds theirs.
LabelledTensor ArrangeFeatures(Tensor tensor, int64_t stimuli, Importing& importing) {
  if (tensor.rank() == 1) {
    tensor.shape.push_back(1);
    tensor.strides.push_back(1);
  }
  std::vector<int64_t> sizes = tensor.shape;
  const bool elsewhere = stimuli > 0 && sizes.end()[-2] != stimuli;
  if (elsewhere && tensor.rank() == 2 && sizes[1] == stimuli) {
    importing.Note("Its columns were taken for the stimuli, as they are as many.");
    tensor.RotateAxes(0, 1);
    sizes = tensor.shape;
  } else if (elsewhere && sizes[0] == stimuli) {
    importing.Note("Its first axis was taken for the stimuli, and all others for their units.");
    sizes = {stimuli, tensor.elements() / stimuli};
  } else if (tensor.rank() > 2) {
    importing.Note("Its ", tensor.ShapeText(),
                   " elements were read as [..., stimulus, unit]. If "
                   "the stimuli come first, give them with --stimuli, or flatten the other axes.");
  }
  std::vector<v1::Dimension> dimensions =
      LeadingDimensions(std::span(sizes).first(sizes.size() - 2));
  dimensions.push_back(MakeDimension(kStimulusDimension, sizes.end()[-2]));
  dimensions.push_back(MakeDimension(kUnitDimension, sizes.back()));
  return {std::move(tensor), std::move(dimensions)};
}

absl::StatusOr<LabelledTensor> FromVariables(const v1::File& file, FileFormat format,
                                             int64_t stimuli, Importing& importing) {
  ASSIGN_OR_RETURN(const std::vector<Variable> variables,
                   ReadVariables(file, format, importing.context));
  ASSIGN_OR_RETURN(std::optional<LabelledTensor> dataset, ReadExportedArray(variables, importing));
  if (!dataset || dataset->dimensions.size() < 2) {
    ASSIGN_OR_RETURN(dataset, ReadRsatoolboxDataset(variables, importing));
  }
  if (dataset) return *std::move(dataset);
  const auto fits = [](const Variable& variable) { return variable.tensor->rank() > 0; };
  ASSIGN_OR_RETURN(const auto chosen, ChooseVariables(variables, fits, false, importing));
  const Tensor& tensor = *chosen[0].variable->tensor;
  if (tensor.rank() == 0) return BadInput("It holds one number, not an array.");
  // The ids also show which axis the stimuli are on.
  std::vector<int64_t> counts = {tensor.shape[std::max(tensor.rank() - 2, 0)]};
  if (tensor.rank() > 1) counts.push_back(tensor.shape[tensor.rank() == 2 ? 1 : 0]);
  ASSIGN_OR_RETURN(const auto ids, FindStimulusIds(variables, chosen[0], counts, importing));
  LabelledTensor features =
      ArrangeFeatures(tensor, ids.empty() ? stimuli : std::ssize(ids), importing);
  features.dimensions.end()[-2].mutable_labels()->Add(ids.begin(), ids.end());
  const std::span leading = std::span(features.dimensions).first(features.dimensions.size() - 2);
  RETURN_IF_ERROR(LabelLeadingDimensions(variables, *chosen[0].variable, leading, importing));
  return features;
}

absl::StatusOr<LabelledTensor> ReadFeatures(const DataFile& file, int64_t stimuli,
                                            Importing& importing) {
  ASSIGN_OR_RETURN(const FileFormat format, FormatOf(*file.file, importing.context));
  if (format == FileFormat::kText) return ReadFeatureTable(*file.file, importing);
  if (format != FileFormat::kNpy) return FromVariables(*file.file, format, stimuli, importing);
  ASSIGN_OR_RETURN(LabelledTensor npy, ReadNpy(file, importing));
  if (!npy.dimensions.empty() && npy.dimensions.back().name() == kPairDimension) {
    return BadInput("It holds RDMs, not features, as ", file.sidecar->path(), " says.");
  }
  if (npy.dimensions.size() >= 2) return npy;
  return ArrangeFeatures(std::move(npy.tensor), stimuli, importing);
}

// `elements` are those from index `first` on, in the file's order of stimuli.
template <typename T>
absl::Status CheckFinite(std::span<const T> elements, int64_t first,
                         const LabelledTensor& features) {
  int bad = 0;
  for (const T element : elements) bad |= !std::isfinite(element);
  if (bad == 0) return absl::OkStatus();
  const auto found = std::ranges::find_if_not(elements, [](T x) { return std::isfinite(x); });
  std::string place;
  int64_t rest = first + (found - elements.begin());
  for (int back = 0; back < std::ssize(features.dimensions); ++back) {
    const v1::Dimension& dimension = features.dimensions[features.dimensions.size() - 1 - back];
    const int64_t index = std::exchange(rest, rest / dimension.size()) % dimension.size();
    place =
        absl::StrCat(back == 0   ? "column"
                     : back == 1 ? "row"
                                 : dimension.name(),
                     " ", index + 1,
                     dimension.labels().empty() ? "" : " (" + Quoted(dimension.labels(index)) + ")",
                     back == 0 ? "" : ", ", place);
  }
  return BadInput("Features must be finite, but ", place, ", counting from 1, is ",
                  std::isnan(*found) ? "NaN or missing" : "infinite",
                  ". Fill it in, or leave that row or column out.");
}

// An npy file's elements are often an Array's already. Sharing its chunks then saves hashing and
// storing them a second time.
template <typename T>
absl::StatusOr<v1::Array> ShareChunks(const LabelledTensor& features, Context& context) {
  const Tensor& tensor = features.tensor;
  constexpr int64_t kBlock = (512 << 10) / sizeof(T);
  TensorReader<T> reader(tensor, 0);
  std::vector<std::vector<T>> blocks(context.threads());
  RETURN_IF_ERROR(
      context.ParallelFor((tensor.elements() + kBlock - 1) / kBlock, [&](int64_t i, int slot) {
        blocks[slot].resize(std::min(kBlock, tensor.elements() - i * kBlock));
        RETURN_IF_ERROR(reader.Read(i * kBlock, blocks[slot]));
        context.Advance(std::ssize(blocks[slot]));
        return CheckFinite<T>(blocks[slot], i * kBlock, features);
      }));
  ASSIGN_OR_RETURN(v1::Array array, StoreTensor(tensor, {}, context));
  array.mutable_dimensions()->Assign(features.dimensions.begin(), features.dimensions.end());
  return array;
}

template <typename T>
absl::StatusOr<v1::Array> WriteFeatures(const LabelledTensor& features, Context& context) {
  const Tensor& tensor = features.tensor;
  std::vector<v1::Dimension> dimensions = features.dimensions;
  const std::vector<int> order = SortByLabels(dimensions.end()[-2]);
  context.BeginStage("Reading features", tensor.elements());
  if (order.empty() && IsStoredAsArray(tensor) && tensor.bytes.chunks->size() > 1) {
    return ShareChunks<T>(features, context);
  }
  const int64_t units = dimensions.back().size(), stimuli = dimensions.end()[-2].size();
  const int64_t block_bytes =
      std::clamp<int64_t>(context.memory_budget() / 4 / kChunkBytes, 1, 2 * context.threads()) *
      kChunkBytes;
  TensorReader<T> reader(tensor, context.memory_budget() / 2);
  ArrayWriter<T> writer(dimensions, context);
  std::vector<T> block;
  for (int64_t done = 0; done < tensor.elements();) {
    block.resize(std::min<int64_t>(block_bytes / sizeof(T), tensor.elements() - done));
    for (std::span<T> rest = block; !rest.empty();) {
      RETURN_IF_ERROR(context.KeepGoing());
      const int64_t row = done / units % stimuli;
      const int64_t source = order.empty() ? done : done + (order[row] - row) * units;
      const std::span<T> piece =
          order.empty() ? rest : rest.first(std::min<size_t>(rest.size(), units - done % units));
      RETURN_IF_ERROR(reader.Read(source, piece));
      RETURN_IF_ERROR(CheckFinite<T>(piece, source, features));
      rest = rest.subspan(piece.size());
      done += std::ssize(piece);
    }
    RETURN_IF_ERROR(writer.Append(block));
    context.Advance(std::ssize(block));
  }
  return writer.Finish();
}

}  // namespace

absl::StatusOr<v1::Data> ImportFeatures(Importing& importing) {
  ASSIGN_OR_RETURN(const std::vector<DataFile> files, DataFiles(importing));
  RETURN_IF_ERROR(CheckIsOneFile(files, "Features"));
  return importing.InFile(files[0].file->path(), [&]() -> absl::StatusOr<v1::Data> {
    const int64_t stimuli = importing.expected_stimuli().ids_size();
    ASSIGN_OR_RETURN(LabelledTensor features, ReadFeatures(files[0], stimuli, importing));
    RETURN_IF_ERROR(LabelStimuli(features.dimensions.end()[-2], importing));
    const bool single = features.tensor.kind == 'f' && features.tensor.element_bytes <= 4;
    v1::Data data;
    ASSIGN_OR_RETURN(*data.mutable_array(),
                     single ? WriteFeatures<float>(features, importing.context)
                            : WriteFeatures<double>(features, importing.context));
    return data;
  });
}

}  // namespace likeness::store
