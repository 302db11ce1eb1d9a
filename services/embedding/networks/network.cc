#include "services/embedding/networks/network.h"

#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <utility>

#include "common/ops/ops.h"
#include "services/embedding/networks/recorder.h"

namespace likeness::embedding {
namespace {

class CopyingRecorder : public Recorder {
 public:
  explicit CopyingRecorder(Features features) : unfilled_(std::move(features)) {}

  bool Wants(std::string_view layer) const override { return unfilled_.contains(layer); }
  bool Done() const override { return unfilled_.empty(); }

  void Offer(std::string_view layer, const at::Tensor& values) override {
    const auto wanted = unfilled_.find(layer);
    if (wanted == unfilled_.end()) return;
    std::vector<float*>& rows = wanted->second;
    const int64_t count = std::min(values.size(0), std::ssize(rows));
    for (int64_t i = 0; i < count; ++i) {
      if (rows[i] != nullptr) at::from_blob(rows[i], values.sizes().slice(1)).copy_(values[i]);
    }
    rows.erase(rows.begin(), rows.begin() + count);
    if (rows.empty()) unfilled_.erase(wanted);
  }

 private:
  Features unfilled_;
};

}  // namespace

void Network::Run(Batch batch, Features features, Workspace& workspace) const {
  KeepWorkOnThisThread();
  CopyingRecorder recorder(std::move(features));
  Pass(batch, recorder, workspace);
}

}  // namespace likeness::embedding
