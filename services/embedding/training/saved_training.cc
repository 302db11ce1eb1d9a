#include "services/embedding/training/saved_training.h"

#include <string>

#include "common/compute/sharding.h"
#include "common/data/kinds.h"

namespace likeness::embedding {
namespace {

// The bytes are this, two scores for each epoch, the result, and Adam's tensors.
struct Header {
  int64_t epochs, steps, result_bytes;
};

struct SavedScore {
  double loss, accuracy;
  int64_t images;  // 0 if there is no score.
};

}  // namespace

double SavedBytes(const Adam& adam) {
  size_t bytes = 0;
  for (const at::Tensor& tensor : adam.state()) bytes += tensor.nbytes();
  return static_cast<double>(bytes);
}

absl::StatusOr<Chunks> SaveTraining(const Adam& adam, const std::vector<Epoch>& epochs,
                                    const v1::Result& result, Context& context) {
  context.BeginStage("Saving the training", 0);
  std::vector<SavedScore> scores;
  for (const Epoch& epoch : epochs) {
    for (const Score& score : {epoch.training, epoch.validation.value_or(Score())}) {
      scores.push_back({score.loss, score.accuracy, score.images});
    }
  }
  const std::string kept = result.SerializeAsString();
  const Header header = {std::ssize(epochs), adam.step_count(), std::ssize(kept)};
  ChunkWriter writer(context);
  RETURN_IF_ERROR(writer.Append(
      absl::StrCat(BytesOf(std::span(&header, 1)), BytesOf<SavedScore>(scores), kept)));
  for (const at::Tensor& tensor : adam.state()) {
    const at::Tensor values = tensor.cpu();
    RETURN_IF_ERROR(
        writer.Append({static_cast<const char*>(values.const_data_ptr()), values.nbytes()}));
  }
  ASSIGN_OR_RETURN(Chunks chunks, writer.Finish());
  // They are never read from here, but the store keeps only what is listed.
  for (const v1::Chunk* chunk : ChunksIn(result)) *chunks.Add() = *chunk;
  return chunks;
}

absl::Status RestoreTraining(const Chunks& saved, Adam& adam, std::vector<Epoch>& epochs,
                             v1::Result& result, Context& context) {
  context.BeginStage("Restoring the training", 0);
  const ChunkReader reader(saved, context.chunks());
  int64_t offset = 0;
  const auto read = [&](void* place, size_t bytes) {
    offset += static_cast<int64_t>(bytes);
    return reader.Read(offset - static_cast<int64_t>(bytes), {static_cast<char*>(place), bytes});
  };
  Header header;
  RETURN_IF_ERROR(read(&header, sizeof header));
  adam.set_step_count(header.steps);
  for (int64_t i = 0; i < header.epochs; ++i) {
    SavedScore scores[2];
    RETURN_IF_ERROR(read(scores, sizeof scores));
    Epoch& epoch = epochs.emplace_back();
    epoch.training = {scores[0].loss, scores[0].accuracy, scores[0].images};
    if (scores[1].images == 0) continue;
    epoch.validation = {scores[1].loss, scores[1].accuracy, scores[1].images};
  }
  std::string kept(header.result_bytes, '\0');
  RETURN_IF_ERROR(read(kept.data(), kept.size()));
  if (!result.ParseFromString(kept)) return absl::InternalError("A saved training is damaged.");
  for (const at::Tensor& tensor : adam.state()) {
    RETURN_IF_ERROR(context.KeepGoing());
    const at::Tensor values = tensor.cpu();  // On the CPU, the tensor itself.
    RETURN_IF_ERROR(read(values.data_ptr(), values.nbytes()));
    tensor.copy_(values);
  }
  return absl::OkStatus();
}

}  // namespace likeness::embedding
