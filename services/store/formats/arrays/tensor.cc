#include "services/store/formats/arrays/tensor.h"

#include <utf8_validity.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <numeric>

#include "absl/strings/str_join.h"
#include "common/data/table.h"
#include "common/numerics/huge_pages.h"

namespace likeness::store {
namespace {

constexpr int64_t kWindowBytes = 256 << 10;
// A transposition writes this many runs side by side, so that it fills whole cache lines.
constexpr int kRunsAtOnce = 16;
constexpr int64_t kLongestRun = 1024;

template <typename Stored>
Stored Load(const char* bytes, bool big_endian) {
  std::array<char, sizeof(Stored)> copy;
  std::memcpy(copy.data(), bytes, sizeof(Stored));
  if (big_endian) std::ranges::reverse(copy);
  return std::bit_cast<Stored>(copy);
}

// Looking a half-precision number up is ten times as fast as converting it in software.
const std::vector<float>& HalfPrecisionValues() {
  static const std::vector<float> values = [] {
    std::vector<float> all(1 << 16);
    for (size_t bits = 0; bits < all.size(); ++bits) {
      all[bits] = std::bit_cast<_Float16>(static_cast<uint16_t>(bits));
    }
    return all;
  }();
  return values;
}

// Converts the elements that stand `stride` elements apart from `bytes` on.
template <typename T>
void Convert(const Tensor& tensor, const char* bytes, int64_t stride, std::span<T> out) {
  const auto from = [&]<typename Stored>(Stored, auto value) {
    const auto loop = [&](auto big_endian) {
      for (T& element : out) {
        element = static_cast<T>(value(Load<Stored>(bytes, big_endian)));
        bytes += stride * sizeof(Stored);
      }
    };
    tensor.big_endian ? loop(std::true_type()) : loop(std::false_type());
  };
  const std::identity same;
  const bool is_float = tensor.kind == 'f', is_signed = tensor.kind == 'i';
  switch (tensor.element_bytes) {
    case 1:
      return is_signed ? from(int8_t(), same) : from(uint8_t(), same);
    case 2:
      if (!is_float) return is_signed ? from(int16_t(), same) : from(uint16_t(), same);
      return from(uint16_t(), [&all = HalfPrecisionValues()](uint16_t bits) { return all[bits]; });
    case 4:
      return is_float    ? from(0.f, same)
             : is_signed ? from(int32_t(), same)
                         : from(uint32_t(), same);
    default:
      return is_float ? from(0., same) : is_signed ? from(int64_t(), same) : from(uint64_t(), same);
  }
}

// Serves short reads at rising offsets from one long read.
class Window {
 public:
  explicit Window(const Bytes& bytes) : bytes_(bytes) {}

  absl::StatusOr<const char*> At(int64_t offset, int64_t length) {
    if (bytes_.memory) return bytes_.memory + offset;
    if (offset < start_ || offset + length > start_ + std::ssize(held_)) {
      start_ = offset;
      held_.resize(std::max(length, std::min(kWindowBytes, bytes_.size - offset)));
      RETURN_IF_ERROR(bytes_.read(offset, held_));
    }
    return held_.data() + (offset - start_);
  }

 private:
  const Bytes& bytes_;
  std::string held_;
  int64_t start_ = 0;
};

struct Axis {
  int64_t size, source_stride, target_stride;
};

// Copies a box of elements to `out`, walking the source in the order in which it is stored.
template <typename T>
absl::Status Gather(const Tensor& tensor, int64_t source, std::vector<Axis> axes, T* out) {
  std::erase_if(axes, [](const Axis& axis) { return axis.size == 1; });
  std::ranges::sort(axes, {}, &Axis::source_stride);
  const Axis along = axes.empty() ? Axis{1, 1, 1} : axes.front();
  if (!axes.empty()) axes.erase(axes.begin());
  int64_t runs = 1;
  for (const Axis& axis : axes) runs *= axis.size;
  const int64_t longest = std::clamp<int64_t>(
      kWindowBytes / std::max<int64_t>(along.source_stride * tensor.element_bytes, 1), 1,
      kLongestRun);
  // Runs that lie far apart are read side by side, each through a window of its own.
  const bool far_apart = along.size > longest;
  std::vector<Window> windows(far_apart ? kRunsAtOnce : 1, Window(tensor.bytes));
  std::vector<T> staged(kRunsAtOnce * longest);
  std::vector<int64_t> index(axes.size());
  for (int64_t target = 0; runs > 0; runs -= kRunsAtOnce) {
    const int count = static_cast<int>(std::min<int64_t>(runs, kRunsAtOnce));
    int64_t sources[kRunsAtOnce], targets[kRunsAtOnce];
    for (int run = 0; run < count; ++run) {
      sources[run] = source;
      targets[run] = target;
      for (size_t k = 0; k < axes.size(); ++k) {
        const int64_t step = ++index[k] < axes[k].size ? 1 : 1 - std::exchange(index[k], 0);
        source += step * axes[k].source_stride;
        target += step * axes[k].target_stride;
        if (step > 0) break;
      }
    }
    for (int64_t done = 0; done < along.size; done += longest) {
      const int64_t length = std::min(longest, along.size - done);
      for (int run = 0; run < count; ++run) {
        const int64_t first = sources[run] + done * along.source_stride;
        ASSIGN_OR_RETURN(const char* bytes,
                         windows[far_apart ? run : 0].At(
                             tensor.offset + first * tensor.element_bytes,
                             ((length - 1) * along.source_stride + 1) * tensor.element_bytes));
        Convert(tensor, bytes, along.source_stride, std::span(&staged[run * length], length));
      }
      for (int64_t i = 0; i < length; ++i) {
        T* const base = out + (done + i) * along.target_stride;
        for (int run = 0; run < count; ++run) base[targets[run]] = staged[run * length + i];
      }
    }
  }
  return absl::OkStatus();
}

// Where the element with that row-major index is stored.
int64_t StoredIndex(const Tensor& tensor, int64_t element) {
  int64_t stored = 0;
  for (int axis = tensor.rank() - 1; axis >= 0; element /= tensor.shape[axis--]) {
    stored += element % tensor.shape[axis] * tensor.strides[axis];
  }
  return stored;
}

}  // namespace

Bytes BytesOf(const v1::File& file, Context& context) {
  const auto reader = std::make_shared<const ChunkReader>(file.chunks(), context.chunks());
  return {reader->size(),
          [reader](int64_t offset, std::span<char> out) { return reader->Read(offset, out); },
          &file.chunks()};
}

Bytes BytesOf(std::string_view bytes, std::shared_ptr<const void> owner) {
  return {std::ssize(bytes),
          [bytes, owner = std::move(owner)](int64_t offset, std::span<char> out) {
            if (offset + out.size() > bytes.size()) return absl::OutOfRangeError("It ends early.");
            bytes.copy(out.data(), out.size(), offset);
            return absl::OkStatus();
          },
          nullptr, bytes.data()};
}

int64_t Tensor::elements() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

bool Tensor::IsRowMajor() const {
  int64_t expected = 1;
  for (int axis = rank() - 1; axis >= 0; expected *= shape[axis--]) {
    if (shape[axis] > 1 && strides[axis] != expected) return false;
  }
  return true;
}

void Tensor::SetStrides(bool column_major) {
  strides.resize(rank());
  int64_t stride = 1;
  for (int i = 0; i < rank(); ++i) {
    const int axis = column_major ? i : rank() - 1 - i;
    strides[axis] = std::exchange(stride, stride * shape[axis]);
  }
}

void Tensor::RotateAxes(int first, int middle) {
  std::rotate(shape.begin() + first, shape.begin() + middle, shape.end());
  std::rotate(strides.begin() + first, strides.begin() + middle, strides.end());
}

std::string Tensor::ShapeText() const { return shape.empty() ? "1" : absl::StrJoin(shape, " x "); }

Tensor TensorOf(std::vector<double> row_major, std::vector<int64_t> shape) {
  const auto owner = std::make_shared<const std::vector<double>>(std::move(row_major));
  Tensor tensor;
  tensor.bytes = BytesOf(
      {reinterpret_cast<const char*>(owner->data()), owner->size() * sizeof(double)}, owner);
  tensor.shape = std::move(shape);
  tensor.SetStrides(/*column_major=*/false);
  return tensor;
}

absl::StatusOr<std::vector<std::string>> ReadTexts(const Tensor& tensor) {
  std::vector<std::string> texts;
  std::string bytes(tensor.element_bytes, '\0');
  for (int64_t i = 0; i < tensor.elements(); ++i) {
    RETURN_IF_ERROR(
        tensor.bytes.read(tensor.offset + StoredIndex(tensor, i) * bytes.size(), bytes));
    std::string text = bytes;
    if (tensor.kind == 'U') {
      std::u32string wide;
      for (size_t at = 0; at < bytes.size(); at += sizeof(char32_t)) {
        wide += std::min<char32_t>(Load<char32_t>(&bytes[at], tensor.big_endian), 0x10FFFF);
      }
      RETURN_IF_ERROR(CatchExceptions([&] {
        text = std::filesystem::path(wide).string();
        return absl::OkStatus();
      }));
    } else if (tensor.kind != 'S') {
      double number;
      Convert(tensor, bytes.data(), 1, std::span(&number, 1));
      text = FormatNumber(number);
    }
    // NumPy pads with zeros, and MATLAB with spaces.
    text.erase(text.find_last_not_of(std::string_view("\0 ", 2)) + 1);
    if (!utf8_range::IsStructurallyValid(text)) return BadInput("Text ", i + 1, " is not UTF-8.");
    texts.push_back(std::move(text));
  }
  return texts;
}

template <typename T>
TensorReader<T>::TensorReader(const Tensor& tensor, int64_t buffer_bytes) : tensor_(tensor) {
  // A few more passes over memory cost less than the pages of a second copy.
  if (tensor.bytes.memory)
    buffer_bytes = std::min(buffer_bytes, std::max(kChunkBytes, tensor.bytes.size / 8));
  capacity_ = std::max<int64_t>(1, buffer_bytes / sizeof(T));
}

template <typename T>
absl::Status TensorReader<T>::Read(int64_t first_element, std::span<T> out) {
  const int64_t size = tensor_.element_bytes;
  if (tensor_.IsRowMajor()) {
    int64_t offset = tensor_.offset + first_element * size;
    if (tensor_.kind == 'f' && size == sizeof(T) && !tensor_.big_endian) {
      return tensor_.bytes.read(offset, {reinterpret_cast<char*>(out.data()), out.size_bytes()});
    }
    for (std::string bytes; !out.empty(); offset += std::ssize(bytes)) {
      const int64_t count = std::min<int64_t>(out.size(), kWindowBytes / size);
      bytes.resize(count * size);
      RETURN_IF_ERROR(tensor_.bytes.read(offset, bytes));
      Convert(tensor_, bytes.data(), 1, out.first(count));
      out = out.subspan(count);
    }
    return absl::OkStatus();
  }
  while (!out.empty()) {
    if (first_element < buffer_start_ || first_element >= buffer_start_ + std::ssize(buffer_)) {
      RETURN_IF_ERROR(BufferAround(first_element));
    }
    const std::span held = std::span(buffer_).subspan(first_element - buffer_start_);
    const size_t count = std::min(held.size(), out.size());
    std::ranges::copy(held.first(count), out.begin());
    first_element += count;
    out = out.subspan(count);
  }
  return absl::OkStatus();
}

// The buffer takes the last axes whole, and as much of the one before them as fits.
template <typename T>
absl::Status TensorReader<T>::BufferAround(int64_t element) {
  std::vector<Axis> box;
  int64_t count = 1;
  for (int axis = tensor_.rank() - 1; axis >= 0; --axis) {
    const int64_t size = tensor_.shape[axis], step = std::min(size, capacity_ / count);
    const int64_t index = element / count % size, first = index - index % step;
    buffer_start_ = (element / count - index + first) * count;
    box.push_back({std::min(step, size - first), tensor_.strides[axis], count});
    count *= box.back().size;
    if (step < size) break;
  }
  if (count > static_cast<int64_t>(buffer_.capacity())) {
    buffer_.reserve(count);
    AskForHugePages(buffer_.data(), count * sizeof(T));
  }
  buffer_.resize(count);
  return Gather(tensor_, StoredIndex(tensor_, buffer_start_), std::move(box), buffer_.data());
}

template class TensorReader<float>;
template class TensorReader<double>;

}  // namespace likeness::store
