// A generator's latents, as float32 [stimulus, unit] or [stimulus, row, unit], from any format.
#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/strip.h"
#include "common/data/array.h"
#include "common/data/names.h"
#include "common/errors/wording.h"
#include "services/store/formats/arrays/matlab_import.h"
#include "services/store/formats/arrays/npy.h"
#include "services/store/formats/arrays/rsatoolbox.h"
#include "services/store/formats/arrays/stack.h"
#include "services/store/formats/arrays/torch_file.h"
#include "services/store/formats/arrays/variables.h"
#include "services/store/formats/generator_mark.h"
#include "services/store/formats/labels.h"
#include "services/store/formats/text/tables.h"

namespace likeness::store {
namespace {

constexpr int64_t kMostLatents = 10'000'000;
constexpr int64_t kMostValuesOfOne = 1 << 20;
constexpr int64_t kMostRows = 18;  // Of W+, at 1024 px.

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
  if (sizes.size() > 1 && sizes[0] > kMostLatents) {
    return BadInput("It holds ", sizes[0], " latents, and a file may hold ", kMostLatents,
                    ". Split it.");
  }
  std::vector dimensions = {MakeDimension(kStimulusDimension, sizes.size() > 1 ? sizes[0] : 1)};
  if (sizes.size() == 3) dimensions.push_back(MakeDimension("row", sizes[1]));
  dimensions.push_back(MakeDimension(kUnitDimension, sizes.back()));
  return LabelledTensor{std::move(tensor), std::move(dimensions)};
}

// Without the axes of size 1.
std::vector<int64_t> SizesOf(const Tensor& tensor) {
  std::vector<int64_t> sizes = tensor.shape;
  std::erase(sizes, 1);
  return sizes;
}

bool IsOneLatent(const Tensor& tensor) {
  const std::vector<int64_t> sizes = SizesOf(tensor);
  return !tensor.holds_texts() &&
         (sizes.size() == 1 || (sizes.size() == 2 && sizes[0] <= kMostRows));
}

// Latents that were saved one by one, each under its stimulus's name.
class NamedLatents {
 public:
  // False, unless it is one latent, and like those before it.
  bool Add(std::string_view name, const Tensor& tensor) {
    if (!IsOneLatent(tensor) || (!parts_.empty() && SizesOf(tensor) != SizesOf(parts_[0]))) {
      return false;
    }
    ids_.push_back(StimulusId(name));
    parts_.push_back(tensor);
    return true;
  }

  // Their ids are relative to the folder that they share, as the ids of its images are.
  absl::StatusOr<LabelledTensor> Join() const {
    const auto [first, last] = std::ranges::minmax(ids_);
    const std::string shared(first.begin(), std::ranges::mismatch(first, last).in1);
    ASSIGN_OR_RETURN(LabelledTensor latents, Arrange(Stack(parts_, SizesOf(parts_[0]))));
    for (const std::string& id : ids_) {
      latents.dimensions[0].add_labels(id.substr(shared.rfind('/') + 1));
    }
    return latents;
  }

 private:
  std::vector<std::string> ids_;
  std::vector<Tensor> parts_;
};

// Nothing, unless the variables are a latent for each stimulus. rosinality's projector.py keeps
// each in a dict, beside its image and its noise.
std::optional<NamedLatents> ByStimulus(const std::vector<Variable>& variables) {
  constexpr std::string_view kField = ".latent";
  const bool in_dicts = std::ranges::any_of(
      variables, [&](const Variable& variable) { return variable.name.ends_with(kField); });
  if (!in_dicts && variables.size() < 2 && (variables.empty() || !IsImageName(variables[0].name))) {
    return std::nullopt;
  }
  NamedLatents named;
  for (const Variable& variable : variables) {
    std::string_view name = variable.name;
    if (in_dicts && !absl::ConsumeSuffix(&name, kField)) continue;
    const bool names_a_space = IsOneOf(name, "z w ws wp w_plus wplus latent latents");
    if (names_a_space || !variable.tensor.ok() || !named.Add(name, *variable.tensor)) {
      return std::nullopt;
    }
  }
  return named;
}

absl::StatusOr<LabelledTensor> FromVariables(const std::vector<Variable>& variables,
                                             Importing& importing) {
  if (const auto named = ByStimulus(variables); named && importing.request.variable().empty()) {
    importing.Note("Read a latent for each of its keys, which are their ids, and nothing else.");
    return named->Join();
  }
  const auto fits = [](const Variable& variable) { return variable.tensor->rank() > 0; };
  ASSIGN_OR_RETURN(const auto chosen, ChooseVariables(variables, fits, false, importing));
  ASSIGN_OR_RETURN(LabelledTensor latents, Arrange(*chosen[0].variable->tensor));
  const int64_t counts[] = {latents.dimensions[0].size()};
  ASSIGN_OR_RETURN(const auto ids, FindStimulusIds(variables, chosen[0], counts, importing));
  latents.dimensions[0].mutable_labels()->Add(ids.begin(), ids.end());
  return latents;
}

absl::StatusOr<LabelledTensor> ReadLatents(const DataFile& file, Importing& importing) {
  std::vector<Variable> variables;
  if (IsOneOf(Extension(file.file->path()), "pt pth")) {
    ASSIGN_OR_RETURN(variables, ReadTorchVariables(*file.file, importing.context));
    return FromVariables(variables, importing);
  }
  ASSIGN_OR_RETURN(const FileFormat format, FormatOf(*file.file, importing.context));
  if (format == FileFormat::kText) return ReadFeatureTable(*file.file, importing);
  if (format == FileFormat::kNpy) {
    ASSIGN_OR_RETURN(LabelledTensor npy, ReadNpy(file, importing));
    return npy.dimensions.empty() ? Arrange(std::move(npy.tensor)) : npy;
  }
  ASSIGN_OR_RETURN(variables, ReadVariables(*file.file, format, importing.context));
  ASSIGN_OR_RETURN(std::optional<LabelledTensor> exported, ReadExportedArray(variables, importing));
  if (!exported) {
    ASSIGN_OR_RETURN(exported, ReadRsatoolboxDataset(variables, importing));
  }
  if (exported) return *std::move(exported);
  return FromVariables(variables, importing);
}

// A variable of an npz, MATLAB or HDF5 file keeps all that file's others in memory. Its copy does
// not, and adds its size to `held_bytes`.
absl::StatusOr<Tensor> Detached(const Tensor& tensor, int64_t& held_bytes, Context& context) {
  if (tensor.bytes.memory == nullptr) return tensor;
  const int64_t bytes = tensor.elements() * int64_t{sizeof(double)};
  RETURN_IF_ERROR(context.RequireMemory(
      held_bytes += bytes, "Unlike npy files, which stream, holding it and the files before it"));
  std::vector<double> values(tensor.elements());
  RETURN_IF_ERROR(TensorReader<double>(tensor, kChunkBytes).Read(0, values));
  return TensorOf(std::move(values), tensor.shape);
}

absl::StatusOr<LabelledTensor> ReadOneFromEach(const std::vector<DataFile>& files,
                                               Importing& importing) {
  NamedLatents named;
  int64_t held_bytes = 0;
  for (const DataFile& file : files) {
    RETURN_IF_ERROR(importing.context.KeepGoing());
    RETURN_IF_ERROR(importing.InFile(file.file->path(), [&]() -> absl::Status {
      ASSIGN_OR_RETURN(const LabelledTensor own, ReadLatents(file, importing));
      const bool is_bare = own.dimensions[0].labels().empty() && file.sidecar == nullptr;
      ASSIGN_OR_RETURN(const Tensor latent, Detached(own.tensor, held_bytes, importing.context));
      if (is_bare && named.Add(WithoutExtension(file.file->path()), latent))
        return absl::OkStatus();
      return BadInput("It holds ", own.tensor.ShapeText(), " elements",
                      is_bare ? "" : " with labels",
                      ". Several files must each hold one latent of the same shape, and no labels. "
                      "Import this one by itself.");
    }));
  }
  importing.Note("Read each file as one stimulus's latent, with its name as the id.");
  return named.Join();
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

// The scripts of e4e and pSp take a folder's images in the order of Python's sorted().
absl::Status CheckOrderOfImages(Importing& importing) {
  const v1::StimulusSet* set = importing.stimuli();
  if (set == nullptr || std::ranges::is_sorted(set->images(), {}, &v1::File::path)) {
    return absl::OkStatus();
  }
  return AtField(
      "stimuli",
      BadInput("The latents have no ids, and the scripts of e4e and pSp sort the images of ",
               Quoted(importing.request.stimuli().label()),
               " otherwise than Likeness does (10 before 2, Z before a). In place of the folder, "
               "give a list of the ids in the latents' order."));
}

absl::StatusOr<v1::Data> Store(LabelledTensor latents, Importing& importing) {
  RETURN_IF_ERROR(CheckAreLatents(latents.dimensions));
  if (latents.dimensions[0].labels().empty()) RETURN_IF_ERROR(CheckOrderOfImages(importing));
  RecallGenerator(latents.dimensions.back());
  RETURN_IF_ERROR(LabelStimuli(latents.dimensions[0], importing));
  v1::Data data;
  ASSIGN_OR_RETURN(*data.mutable_array(), WriteLatents(std::move(latents), importing.context));
  return data;
}

}  // namespace

absl::StatusOr<v1::Data> ImportLatents(Importing& importing) {
  ASSIGN_OR_RETURN(const std::vector<DataFile> files, DataFiles(importing));
  if (files.size() > 1) {
    ASSIGN_OR_RETURN(LabelledTensor latents, ReadOneFromEach(files, importing));
    return Store(std::move(latents), importing);
  }
  return importing.InFile(files[0].file->path(), [&]() -> absl::StatusOr<v1::Data> {
    ASSIGN_OR_RETURN(LabelledTensor latents, ReadLatents(files[0], importing));
    return Store(std::move(latents), importing);
  });
}

}  // namespace likeness::store
