// An n-dimensional array as a file lays it out: of any element type, byte order and axis order.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "common/data/chunks.h"

namespace likeness::store {

// Bytes in the store or in memory. Copies share them. Thread-safe.
struct Bytes {
  int64_t size = 0;
  std::function<absl::Status(int64_t offset, std::span<char> out)> read;
  // One of these is set.
  const Chunks* chunks = nullptr;
  const char* memory = nullptr;
};

// `file` must outlive them.
Bytes BytesOf(const v1::File& file, Context& context);
// `owner` keeps `bytes` alive.
Bytes BytesOf(std::string_view bytes, std::shared_ptr<const void> owner);

struct Tensor {
  int rank() const { return static_cast<int>(shape.size()); }
  int64_t elements() const;
  bool holds_texts() const { return kind == 'U' || kind == 'S'; }
  bool IsRowMajor() const;
  void SetStrides(bool column_major);
  // Moves the axes from `middle` on before those from `first` on, as std::rotate would.
  void RotateAxes(int first, int middle);
  // Such as "16 x 92 x 92".
  std::string ShapeText() const;

  Bytes bytes;
  int64_t offset = 0;  // Of the first element, in bytes.
  char kind = 'f';     // NumPy's letter: f, i, u, b, U or S.
  int64_t element_bytes = sizeof(double);
  bool big_endian = false;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  // In elements.
};

Tensor TensorOf(std::vector<double> row_major, std::vector<int64_t> shape);

// Features, whose elements in row-major order fill `dimensions`; or RDMs, where a tensor with one
// axis more than `dimensions` holds square matrices.
struct LabelledTensor {
  Tensor tensor;
  std::vector<v1::Dimension> dimensions;
  std::string name = "";  // What the file calls the values, if anything.
};

// The elements of a tensor of texts or whole numbers, in row-major order.
absl::StatusOr<std::vector<std::string>> ReadTexts(const Tensor& tensor);

// Reads a tensor of numbers as T (float or double), in row-major order. One that is laid out
// otherwise is transposed `buffer_bytes` at a time. Thread-safe only if the tensor is row-major.
template <typename T>
class TensorReader {
 public:
  TensorReader(const Tensor& tensor, int64_t buffer_bytes);

  absl::Status Read(int64_t first_element, std::span<T> out);

 private:
  absl::Status BufferAround(int64_t element);

  const Tensor& tensor_;
  int64_t capacity_;
  std::vector<T> buffer_;
  int64_t buffer_start_ = 0;
};

}  // namespace likeness::store
