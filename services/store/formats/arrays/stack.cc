#include "services/store/formats/arrays/stack.h"

#include <algorithm>
#include <cstring>
#include <memory>

namespace likeness::store {

Tensor Stack(std::vector<Tensor> parts, std::vector<int64_t> shape) {
  constexpr int64_t kWidth = sizeof(double);  // float32 would round whole numbers, such as ids.
  constexpr int64_t kMostBufferBytes = 8 << 20;
  shape.insert(shape.begin(), std::ssize(parts));
  Tensor stack{.element_bytes = kWidth, .shape = std::move(shape)};
  const int64_t each = stack.elements() / std::ssize(parts);
  stack.SetStrides(/*column_major=*/false);
  stack.bytes.size = stack.elements() * kWidth;
  stack.bytes.read = [each, shared = std::make_shared<const std::vector<Tensor>>(std::move(parts))](
                         int64_t offset, std::span<char> out) -> absl::Status {
    std::vector<double> run;
    for (int64_t next = offset / kWidth; !out.empty(); next += std::ssize(run)) {
      run.resize(std::min(each - next % each, std::ssize(out) / kWidth));
      TensorReader<double> reader((*shared)[next / each], kMostBufferBytes);
      RETURN_IF_ERROR(reader.Read(next % each, run));
      std::memcpy(out.data(), run.data(), run.size() * kWidth);
      out = out.subspan(run.size() * kWidth);
    }
    return absl::OkStatus();
  };
  return stack;
}

}  // namespace likeness::store
