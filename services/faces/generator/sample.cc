#include "services/faces/generator/sample.h"

#include <algorithm>

#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "common/jobs/rehearsal.h"
#include "common/models/origin.h"
#include "common/ops/ops.h"
#include "services/faces/generator/draws.h"
#include "services/faces/generator/latents.h"

namespace likeness::faces {
namespace {

constexpr int64_t kBlock = 96;
constexpr int64_t kMostBlocksAtOnce = 64;
// An id does not depend on how many are drawn.
constexpr int64_t kMostPadded = 999'999;

}  // namespace

absl::StatusOr<v1::Result> SampleLatents(const v1::SampleLatentsRequest& request,
                                         Context& context) {
  const auto loaded = LoadGenerator(request.generator(), context);
  RETURN_IF_ERROR(AtField("generator", loaded.status()));
  const Generator& generator = **loaded;
  const int64_t units = generator.units();
  std::vector dimensions = {MakeDimension(kStimulusDimension, request.samples()),
                            MakeDimension(kUnitDimension, units)};
  for (int64_t i = 0; i < request.samples(); ++i) {
    dimensions[0].add_labels(
        absl::StrCat("seed", request.seed(), "-", PaddedNumber(i, kMostPadded)));
  }
  *dimensions[1].mutable_origin() = MakeOrigin(request.generator(), "w");

  v1::Result result;
  v1::Output& output = *result.add_outputs();
  output.set_title("Latents");
  if (Rehearsal* rehearsal = Rehearsal::Of(context)) {
    rehearsal->StandIn();
    ASSIGN_OR_RETURN(*output.mutable_data()->mutable_array(),
                     StandInArray(dimensions, dimensions[0].labels(0), context));
    return result;
  }

  ArrayWriter<float> writer(dimensions, context);
  std::vector<float> drawn;
  const auto compute = [&](ItemRange range) -> absl::StatusOr<std::string_view> {
    drawn.resize(range.size() * units);
    RETURN_IF_ERROR(context.ParallelFor((range.size() + kBlock - 1) / kBlock, [&](int64_t i, int) {
      KeepWorkOnThisThread();
      const int64_t first = range.begin + i * kBlock;
      const ItemRange block = {first, std::min(first + kBlock, range.end)};
      const at::Tensor z = DrawNormal(request.seed(), RandomPurpose::kLatents, block, units);
      const at::Tensor w = Truncated(generator.MapToW(z), request.truncation(), generator);
      std::copy_n(w.data_ptr<float>(), w.numel(), &drawn[i * kBlock * units]);
      context.Advance(block.size());
      return absl::OkStatus();
    }));
    return BytesOf<float>(drawn);
  };
  const auto collect = [&](ItemRange, std::string_view bytes) {
    return writer.Append(NumbersIn<float>(bytes));
  };
  RETURN_IF_ERROR(RunSharded({.stage = "Sampling latents",
                              .items = request.samples(),
                              .grain = kBlock,
                              .most = kMostBlocksAtOnce * kBlock,
                              .set_up_is_kept = true,
                              .compute = compute,
                              .collect = collect},
                             context));

  ASSIGN_OR_RETURN(*output.mutable_data()->mutable_array(), writer.Finish());
  result.set_methods(absl::StrCat(
      "The mapping network of the StyleGAN2 generator ", Quoted(dimensions[1].origin().model()),
      " turned ", Counted(request.samples(), "standard normal vector"), " (seed ", request.seed(),
      ") into latents in W", DescribeTruncation(request.truncation(), generator), "."));
  return result;
}

}  // namespace likeness::faces
