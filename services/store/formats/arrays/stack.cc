#include "services/store/formats/arrays/stack.h"

#include <algorithm>
#include <cstring>
#include <memory>

namespace likeness::store {

Tensor Stack(std::vector<Tensor> parts, std::vector<int64_t> shape) {
  constexpr int64_t kWidth = sizeof(float);
  Tensor stack{.element_bytes = kWidth, .shape = std::move(shape)};
  const int64_t each = stack.elements();
  stack.shape.insert(stack.shape.begin(), std::ssize(parts));
  stack.SetStrides(/*column_major=*/false);
  stack.bytes.size = stack.elements() * kWidth;
  stack.bytes.read = [each, shared = std::make_shared<const std::vector<Tensor>>(std::move(parts))](
                         int64_t offset, std::span<char> out) -> absl::Status {
    std::vector<float> run;
    for (int64_t next = offset / kWidth; !out.empty(); next += std::ssize(run)) {
      run.resize(std::min(each - next % each, std::ssize(out) / kWidth));
      TensorReader<float> reader((*shared)[next / each], each * kWidth);
      RETURN_IF_ERROR(reader.Read(next % each, run));
      std::memcpy(out.data(), run.data(), run.size() * kWidth);
      out = out.subspan(run.size() * kWidth);
    }
    return absl::OkStatus();
  };
  return stack;
}

}  // namespace likeness::store
