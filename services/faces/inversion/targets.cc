#include "services/faces/inversion/targets.h"

#include <ATen/ops/empty.h>

#include <algorithm>

#include "common/compute/sharding.h"
#include "common/data/array.h"
#include "common/data/columns.h"
#include "common/data/natural_order.h"
#include "common/errors/wording.h"
#include "common/images/decode.h"
#include "common/images/preprocessing.h"
#include "common/jobs/rehearsal.h"

namespace likeness::faces {
namespace {

constexpr Rgb kWhite = {255, 255, 255};

}  // namespace

absl::StatusOr<Targets> Targets::Of(const v1::Input& stimuli, Context& context) {
  const v1::StimulusSet& set = stimuli.value().stimulus_set();
  if (set.images().empty()) {
    return BadInput("The stimuli ", Quoted(stimuli.label()),
                    " have no images. Give a folder of images.");
  }
  Targets targets;
  const std::vector<int> order = NaturalOrder(ToVector(set.ids()));
  targets.dimension_ = MakeDimension(kStimulusDimension, set.ids_size());
  *targets.dimension_.mutable_attributes() = SelectRows(set.attributes(), order);
  for (const int place : order) {
    targets.dimension_.add_labels(set.ids(place));
    targets.files_.push_back(&set.images(place));
  }

  std::vector<Size> sizes;
  const auto compute = [&](ItemRange range) -> absl::StatusOr<std::string_view> {
    sizes.resize(range.size());
    RETURN_IF_ERROR(context.ParallelFor(range.size(), [&](int64_t i, int) {
      ASSIGN_OR_RETURN(const std::string file, ReadFile(*targets.files_[range.begin + i], context));
      const absl::StatusOr<ImageHeader> header = ReadImageHeader(file);
      if (header.ok()) sizes[i] = header->upright_size;
      context.Advance();
      return Within(targets.Name(range.begin + i), header.status());
    }));
    return BytesOf<Size>(sizes);
  };
  std::vector<std::string> oblong;
  const auto collect = [&](ItemRange range, std::string_view bytes) {
    for (int64_t index = range.begin; const Size size : NumbersIn<Size>(bytes)) {
      if (size.width != size.height) oblong.push_back(targets.Name(index));
      const double held = 4.0 * size.area() + TotalBytes(targets.files_[index++]->chunks());
      targets.bytes_ = std::max(targets.bytes_, held);
    }
    return absl::OkStatus();
  };
  if (const Rehearsal* rehearsal = Rehearsal::Of(context); rehearsal == nullptr) {
    RETURN_IF_ERROR(RunSharded({.stage = "Checking images",
                                .items = targets.count(),
                                .compute = compute,
                                .collect = collect},
                               context));
  } else if (!rehearsal->stands_in()) {  // Photos of any shape stand in for aligned ones.
    ASSIGN_OR_RETURN(const std::string_view bytes, compute({0, targets.count()}));
    RETURN_IF_ERROR(collect({0, targets.count()}, bytes));
  }
  if (oblong.empty()) return targets;
  return BadInput("Aligned images are square, and ", QuotedList(oblong, 20),
                  oblong.size() == 1 ? " is" : " are",
                  " not. Let `faces invert` align the photos, and skip any that show no face.");
}

absl::StatusOr<std::vector<at::Tensor>> Targets::Read(int64_t index,
                                                      const std::vector<int64_t>& sides,
                                                      Context& context) const {
  ASSIGN_OR_RETURN(const std::string file, ReadFile(*files_[index], context));
  ASSIGN_OR_RETURN(const Image image, DecodeImage(file, kWhite));
  std::vector<at::Tensor> scaled;
  for (const int64_t side : sides) {
    const at::Tensor& pixels = scaled.emplace_back(at::empty({side, side, 3}));
    Preprocess(image,
               {.stretched = {side, side},
                .filter = &Bilinear(),
                .crop = {side, side},
                .scale = 1.0 / 255,
                .mean = {0.5, 0.5, 0.5},
                .deviation = {0.5, 0.5, 0.5}},
               {pixels.data_ptr<float>(), static_cast<size_t>(pixels.numel())});
  }
  return scaled;
}

const std::string& Targets::Name(int64_t index) const {
  return files_[index]->path().empty() ? dimension_.labels(index) : files_[index]->path();
}

}  // namespace likeness::faces
