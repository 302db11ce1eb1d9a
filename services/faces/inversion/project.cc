#include "services/faces/inversion/project.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

#include "common/compute/sharding.h"
#include "common/data/array.h"
#include "common/data/table.h"
#include "common/data/table_builder.h"
#include "common/errors/wording.h"
#include "common/jobs/rehearsal.h"
#include "common/models/families.h"
#include "common/models/origin.h"
#include "common/ops/device.h"
#include "services/faces/inversion/encoder.h"
#include "services/faces/inversion/refinement.h"
#include "services/faces/inversion/report.h"
#include "services/faces/inversion/same_generator.h"
#include "services/faces/inversion/targets.h"

namespace likeness::faces {
namespace {

constexpr int64_t kStepsWithoutEncoder = 300;
constexpr int64_t kLargestComparedSide = 256;
constexpr int64_t kImagesPerRound = 256;

absl::Status AboutEncoder(const v1::ProjectFacesRequest& request, const absl::Status& status) {
  return AtField("encoder", Within("Model " + Quoted(request.encoder().label()), status));
}

absl::Status CheckDecoder(const v1::ProjectFacesRequest& request, const Generator& generator,
                          Context& context) {
  if (!request.has_encoder()) return absl::OkStatus();
  const v1::Model& model = request.encoder().value().model();
  if (Fingerprint(model) == Fingerprint(request.generator().value().model())) {
    return absl::OkStatus();
  }
  if (!IsGenerator(model)) {
    return BadInput(
        "It is no encoder. Add one with `likeness models add FILE --architecture e4e --name "
        "NAME`.");
  }
  ASSIGN_OR_RETURN(const StyleGan decoder, ReadStyleGan(FilesOf(model, context), context));
  if (AreSameGenerator(decoder, generator.weights())) return absl::OkStatus();
  return BadInput("It was trained for another generator: its decoder's weights are not those of ",
                  Quoted(request.generator().label()),
                  ". Give its own checkpoint as the generator.");
}

// Null if the request has none.
absl::StatusOr<std::shared_ptr<const Encoder>> LoadEncoder(const v1::ProjectFacesRequest& request,
                                                           const Generator& generator,
                                                           Context& context) {
  if (!request.has_encoder()) return nullptr;
  ASSIGN_OR_RETURN(std::shared_ptr<const Encoder> encoder,
                   Encoder::Load(request.encoder().value().model(), context));
  RETURN_IF_ERROR(CheckLatentSizes(encoder->layout(), generator.weights()));
  return encoder;
}

// What one thread keeps from image to image.
struct Lane {
  std::unique_ptr<Tracer> tracer;
  Workspace workspace;
};

// Finds one image's latent. Thread-safe.
struct Projector {
  // The latent, and then its Fit, which is how they travel between workers.
  int64_t latent_bytes() const { return generator.rows() * generator.units() * sizeof(float); }
  int64_t record_bytes() const { return latent_bytes() + sizeof(Fit); }
  int64_t compared_side() const { return std::min(generator.side(), kLargestComparedSide); }

  absl::Status Project(int64_t index, char* record, Lane& lane, Context& context) const {
    std::vector<int64_t> sides = {compared_side()};
    if (encoder != nullptr && sides[0] != kEncoderImageSide) sides.push_back(kEncoderImageSide);
    ASSIGN_OR_RETURN(const std::vector<at::Tensor> images, targets.Read(index, sides, context));
    at::Tensor latent = encoder != nullptr ? encoder->Encode(images.back(), lane.workspace)
                                           : generator.MeanW().repeat({generator.rows(), 1});
    ASSIGN_OR_RETURN(const Fit fit,
                     refiner.Refine(images[0].permute({2, 0, 1}), latent, *lane.tracer, context));
    std::memcpy(record, latent.contiguous().data_ptr(), latent_bytes());
    std::memcpy(record + latent_bytes(), &fit, sizeof(Fit));
    return absl::OkStatus();
  }

  const Targets& targets;
  const Generator& generator;
  const Encoder* encoder;
  Refiner refiner;
  Tracing& tracing;
};

// As many as the threads and the memory allow. A GPU takes one at a time.
absl::StatusOr<int64_t> ImagesAtOnce(const Projector& projector, Context& context) {
  const auto& [targets, generator, encoder, refiner, tracing] = projector;
  const bool on_cpu = ProcessDevice().place.is_cpu();
  auto [shared, each] = tracing.needs(context.threads());
  each += targets.bytes();
  if (encoder != nullptr && on_cpu) {
    shared += encoder->weight_bytes();
    each += encoder->working_bytes();
  }
  RETURN_IF_ERROR(context.RequireMemory(shared + each, "Inverting one image"));
  return std::min<double>(on_cpu ? context.threads() : 1,
                          (context.memory_budget() - shared) / each);
}

absl::StatusOr<v1::Array> ProjectAll(const Projector& projector,
                                     const std::vector<v1::Dimension>& dimensions,
                                     std::vector<Fit>& fits, Context& context) {
  ASSIGN_OR_RETURN(const int64_t at_once, ImagesAtOnce(projector, context));
  if (Rehearsal* rehearsal = Rehearsal::Of(context)) {
    rehearsal->StandIn();
    fits.resize(projector.targets.count());
    return StandInArray(dimensions, "inverted", context);
  }
  RETURN_IF_ERROR(projector.tracing.Prepare(context));
  std::vector<Lane> lanes(at_once);
  for (Lane& lane : lanes) lane.tracer = projector.tracing.NewTracer();
  const int64_t size = projector.record_bytes();
  std::string records;
  const auto compute = [&](ItemRange range) -> absl::StatusOr<std::string_view> {
    records.resize(range.size() * size);
    std::atomic<int64_t> next = 0;
    RETURN_IF_ERROR(context.ParallelFor(std::min(at_once, range.size()), [&](int64_t number, int) {
      KeepWorkOnThisThread();
      for (int64_t i = next++; i < range.size(); i = next++) {
        const int64_t index = range.begin + i;
        const absl::Status status =
            projector.Project(index, &records[i * size], lanes[number], context);
        if (!status.ok()) next = range.size();
        RETURN_IF_ERROR(Within(projector.targets.Name(index), status));
        context.Advance();
      }
      return absl::OkStatus();
    }));
    return records;
  };
  ArrayWriter<float> latents(dimensions, context);
  const auto collect = [&](ItemRange, std::string_view bytes) {
    for (; !bytes.empty(); bytes.remove_prefix(size)) {
      RETURN_IF_ERROR(latents.Append(NumbersIn<float>(bytes.substr(0, projector.latent_bytes()))));
      fits.push_back(NumbersIn<Fit>(bytes.substr(projector.latent_bytes()))[0]);
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(RunSharded({.stage = "Inverting images",
                              .items = projector.targets.count(),
                              .most = kImagesPerRound,
                              .set_up_is_kept = true,
                              .compute = compute,
                              .collect = collect},
                             context));
  return latents.Finish();
}

}  // namespace

absl::StatusOr<v1::Result> ProjectFaces(const v1::ProjectFacesRequest& request, Context& context) {
  KeepWorkOnThisThread();
  const auto loaded = LoadGenerator(request.generator(), context);
  RETURN_IF_ERROR(AtField("generator", loaded.status()));
  const std::shared_ptr<const Generator>& generator = *loaded;
  RETURN_IF_ERROR(AboutEncoder(request, CheckDecoder(request, *generator, context)));
  RETURN_IF_ERROR(CheckRowCount(request.stimuli().value().stimulus_set().ids_size(), "images"));
  const absl::StatusOr<Targets> targets = Targets::Of(request.stimuli(), context);
  RETURN_IF_ERROR(AtField("stimuli", targets.status()));
  const auto encoder = LoadEncoder(request, *generator, context);
  RETURN_IF_ERROR(AboutEncoder(request, encoder.status()));

  const int64_t usual_steps = request.has_encoder() ? 0 : kStepsWithoutEncoder;
  const RefinementOptions options = {request.has_steps() ? request.steps() : usual_steps,
                                     request.learning_rate(), request.pull()};
  Tracing tracing(*generator, options.steps > 0);
  const Projector projector = {
      *targets, *generator, encoder->get(), {*generator, options}, tracing};
  std::vector dimensions = {targets->dimension(), MakeDimension("row", generator->rows()),
                            MakeDimension(kUnitDimension, generator->units())};
  *dimensions[2].mutable_origin() = MakeOrigin(request.generator(), "w+");

  v1::Result result;
  v1::Output& output = *result.add_outputs();
  output.set_title("Latents");
  std::vector<Fit> fits;
  ASSIGN_OR_RETURN(*output.mutable_data()->mutable_array(),
                   ProjectAll(projector, dimensions, fits, context));
  Report({request, *encoder ? &(*encoder)->layout() : nullptr, options, projector.compared_side(),
          ToVector(targets->dimension().labels()), fits},
         result);
  return result;
}

}  // namespace likeness::faces
