#include "services/embedding/networks/architecture.h"

#include <ATen/ops/from_blob.h>

namespace likeness::embedding {

absl::StatusOr<Affine> ReadAffine(Weights& weights, const std::string& name,
                                  at::IntArrayRef shape) {
  Affine affine;
  ASSIGN_OR_RETURN(affine.weight, weights.Read(name + ".weight", shape));
  ASSIGN_OR_RETURN(affine.bias, weights.Read(name + ".bias", {shape[0]}));
  return affine;
}

absl::Status LoadInParallel(int64_t count, absl::FunctionRef<absl::Status(int64_t)> load,
                            Context& context) {
  context.BeginStage("Loading the model", count);
  const Device& device = OnDevice::Current();
  return context.ParallelFor(count, [&](int64_t index, int) {
    const OnDevice scope(device);
    KeepWorkOnThisThread();
    context.Advance();
    return load(index);
  });
}

at::Tensor StackImages(Batch batch, int64_t count, Size size, Workspace& workspace) {
  at::Tensor images = BorrowTensor({count, size.height, size.width, 3}, workspace);
  for (int64_t i = 0; i < std::ssize(batch); ++i) {
    images[i].copy_(
        at::from_blob(const_cast<float*>(batch[i]->pixels.data()), images.sizes().slice(1)));
  }
  images.slice(0, std::ssize(batch)).zero_();
  return images;
}

at::Tensor PassOneByOne(Batch batch, Size size, const Recorder& recorder, Workspace& workspace,
                        absl::FunctionRef<at::Tensor(at::Tensor image)> run) {
  std::vector<at::Tensor> maps;
  for (size_t i = 0; i < batch.size(); ++i) {
    maps.push_back(run(StackImages(batch.subspan(i, 1), 1, size, workspace)));
  }
  if (recorder.Done()) return {};
  std::vector<int64_t> shape = maps[0].sizes().vec();
  shape[0] = std::ssize(maps);
  at::Tensor joined = BorrowTensor(shape, workspace);
  for (int64_t i = 0; i < shape[0]; ++i) joined.narrow(0, i, 1).copy_(maps[i]);
  return joined;
}

at::Tensor OutputOf(const Network& network, std::string_view layer, Batch batch,
                    Workspace& workspace) {
  struct Keeper : Recorder {
    bool Wants(std::string_view name) const override { return name == layer; }
    bool Done() const override { return kept.defined(); }
    void Offer(std::string_view name, const at::Tensor& values) override {
      if (Wants(name)) kept = values;
    }
    std::string_view layer;
    at::Tensor kept;
  } keeper;
  keeper.layer = layer;
  network.Pass(batch, keeper, workspace);
  return keeper.kept.flatten(1);
}

}  // namespace likeness::embedding
