#include "services/embedding/extract.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <memory>

#include "common/data/array.h"

namespace likeness::embedding {
namespace {

constexpr int64_t kUsualRoundBytes = 128 << 20;

// What one thread works in.
struct Lane {
  Workspace workspace;
  std::vector<float> batch;
};

// A layer's features: those of the current round in memory, and earlier ones in the store.
struct Stream {
  Stream(const Layer& layer, const v1::Dimension& stimuli, int64_t round_images, Context& context)
      : layer(layer),
        round(AllocateBuffer(round_images * layer.units * sizeof(float))),
        writer(std::vector{stimuli, MakeDimension(kUnitDimension, layer.units)}, context) {}

  std::span<float> Rows(int64_t first, int64_t count) const {
    return {static_cast<float*>(round.get()) + first * layer.units,
            static_cast<size_t>(count * layer.units)};
  }

  const Layer& layer;
  std::shared_ptr<void> round;
  ArrayWriter<float> writer;
};

// How many images to run between writes. If memory is short, a round has fewer batches than there
// are threads.
absl::StatusOr<int64_t> ImagesPerRound(const Network::Outline& outline,
                                       const std::vector<Layer>& layers, Context& context) {
  constexpr int64_t kFloat = sizeof(float);
  int64_t feature_bytes = 0;
  for (const Layer& layer : layers) feature_bytes += outline.batch_size * layer.units * kFloat;
  const int64_t lane_bytes = feature_bytes + outline.batch_bytes +
                             outline.batch_size * outline.preprocessing.crop.area() * 3 * kFloat;
  RETURN_IF_ERROR(context.RequireMemory(lane_bytes, "A batch of images"));
  const int64_t budget = context.memory_budget();
  const int64_t lanes = std::max<int64_t>(budget / 2 / lane_bytes, 1);
  if (lanes < context.threads()) return lanes * outline.batch_size;
  const int64_t turns = std::min(kUsualRoundBytes, budget / 4) / feature_bytes / context.threads();
  return std::max<int64_t>(turns, 1) * context.threads() * outline.batch_size;
}

bool AllFinite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

// Runs `count` images from `first`, whose features go to the streams' rows from `row`.
absl::Status RunBatch(const Network& network, StimulusImages& images, int64_t first, int64_t count,
                      const std::deque<Stream>& streams, int64_t row, Lane& lane) {
  const Network::Outline& outline = network.outline();
  const int64_t floats = 3 * outline.preprocessing.crop.area();
  lane.batch.resize(outline.batch_size *
                    floats);  // A short batch ends in earlier images, or zeros.
  for (int64_t i = 0; i < count; ++i) {
    RETURN_IF_ERROR(images.Read(first + i, outline.preprocessing,
                                std::span(lane.batch).subspan(i * floats, floats)));
  }
  Features features;
  for (const Stream& stream : streams) features[stream.layer.name] = stream.Rows(row, count);
  network.Run(lane.batch, features, lane.workspace);
  for (int64_t i = 0; i < count; ++i) {
    for (const Stream& stream : streams) {
      if (AllFinite(stream.Rows(row + i, 1))) continue;
      return BadInput(images.FileName(first + i), ": The layer ", stream.layer.name,
                      " has NaN or infinite features. Check the model's weights.");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<v1::Array>> ExtractFeatures(const Network& network,
                                                       const std::vector<Layer>& layers,
                                                       StimulusImages& images, Context& context) {
  const int64_t batch_size = network.outline().batch_size;
  ASSIGN_OR_RETURN(const int64_t round, ImagesPerRound(network.outline(), layers, context));
  const v1::Dimension stimuli = images.StimulusDimension();
  std::deque<Stream> streams;
  for (const Layer& layer : layers) {
    streams.emplace_back(layer, stimuli, std::min(round, images.count()), context);
  }
  std::vector<Lane> lanes(std::min<int64_t>(context.threads(), round / batch_size));

  context.BeginStage("Embedding images", images.count());
  for (int64_t start = 0; start < images.count(); start += round) {
    const int64_t rows = std::min(round, images.count() - start);
    const auto run_batch = [&](int64_t batch, int slot) {
      const int64_t row = batch * batch_size;
      const int64_t count = std::min(batch_size, rows - row);
      Lane& lane = lanes[std::ssize(lanes) < context.threads() ? batch : slot];
      RETURN_IF_ERROR(RunBatch(network, images, start + row, count, streams, row, lane));
      context.Advance(count);
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(context.ParallelFor((rows + batch_size - 1) / batch_size, run_batch));
    for (Stream& stream : streams) RETURN_IF_ERROR(stream.writer.Append(stream.Rows(0, rows)));
  }
  std::vector<v1::Array> arrays;
  for (Stream& stream : streams) {
    ASSIGN_OR_RETURN(arrays.emplace_back(), stream.writer.Finish());
  }
  return arrays;
}

}  // namespace likeness::embedding
