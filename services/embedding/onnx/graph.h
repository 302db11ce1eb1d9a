// An ONNX file in ONNX Runtime, with bounds on the memory and the time of each run.
#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <string>
#include <vector>

#include "common/checkpoints/model_files.h"
#include "common/ops/workspace.h"

namespace Ort {
struct Session;
}

namespace likeness::embedding {

// Thread-safe.
class OnnxGraph {
 public:
  struct Port {
    std::string name;
    at::ScalarType type;
    std::vector<int64_t> shape;  // Negative where it may vary.
  };
  struct Outputs {
    std::vector<at::Tensor> values;  // Float32, in the order of outputs().
    int64_t bytes = 0;               // What the run took.
  };

  static absl::StatusOr<OnnxGraph> Load(const ModelFiles& files, const std::string& name,
                                        Context& context);

  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  int64_t weight_bytes() const { return weight_bytes_; }

  // On the calling thread. Takes a tensor of any type for each of inputs(). With a `job`, it stops
  // when that is cancelled.
  absl::StatusOr<Outputs> Run(const std::vector<at::Tensor>& inputs, Workspace& workspace,
                              const Context* job = nullptr) const;

 private:
  std::shared_ptr<Ort::Session> session_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  int64_t weight_bytes_ = 0;
  int64_t most_run_bytes_ = 0;
};

}  // namespace likeness::embedding
