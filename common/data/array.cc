#include "common/data/array.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>

#include "absl/strings/numbers.h"
#include "common/data/table.h"

namespace likeness {
namespace {

static_assert(std::endian::native == std::endian::little, "Chunks hold little-endian elements.");

constexpr int64_t kMostInlineElements = 256;
constexpr int64_t kConversionBlock = 8192;

template <typename T>
absl::Status ReadRaw(const ChunkReader& bytes, int64_t first, std::span<T> out) {
  return bytes.Read(first * sizeof(T), {reinterpret_cast<char*>(out.data()), out.size_bytes()});
}

}  // namespace

v1::Dimension MakeDimension(std::string_view name, int64_t size,
                            std::span<const std::string> labels) {
  v1::Dimension dimension;
  dimension.set_name(name);
  dimension.set_size(size);
  dimension.mutable_labels()->Add(labels.begin(), labels.end());
  return dimension;
}

absl::Status CheckRowNumbers(const v1::Dimension& dimension, std::span<const std::string> ids) {
  const v1::Column* column = FindColumn(dimension.attributes(), kRowNumber);
  if (!column || !dimension.labels().empty()) return absl::OkStatus();
  std::vector<double> given;
  for (const std::string& id : ids) {
    if (uint32_t number; absl::SimpleAtoi(id, &number)) given.push_back(number);
  }
  if (std::ranges::equal(given, column->numbers())) return absl::OkStatus();
  std::ranges::sort(given);
  const auto is_given = [&](double number) { return std::ranges::binary_search(given, number); };
  if (!std::ranges::all_of(column->numbers(), is_given) || given.empty()) return absl::OkStatus();
  return BadInput(
      "Its rows are numbered, and the stimuli have the same numbers in another order. "
      "Import it with --id-column 1 if the numbers are ids, or with --ignore-ids if its rows are "
      "in the order of the stimuli.");
}

int64_t StimuliForPairs(int64_t pairs) {
  if (pairs < 1 || pairs > int64_t{1} << 50) return 0;
  const int64_t stimuli = std::llround((1 + std::sqrt(1 + 8.0 * pairs)) / 2);
  return PairCount(stimuli) == pairs ? stimuli : 0;
}

v1::Dimension MakePairDimension(int64_t stimuli, std::span<const std::string> ids) {
  return MakeDimension(kPairDimension, PairCount(stimuli), ids);
}

bool HoldsRdms(const v1::Array& array) {
  return !array.dimensions().empty() && array.dimensions().rbegin()->name() == kPairDimension;
}

int64_t ElementCount(const v1::Array& array) {
  int64_t count = 1;
  for (const v1::Dimension& dimension : array.dimensions()) count *= dimension.size();
  return count;
}

int ElementBytes(const v1::Array& array) {
  return array.element_type() == v1::ELEMENT_TYPE_FLOAT32 ? sizeof(float) : sizeof(double);
}

template <typename T>
absl::Status ArrayReader::Read(int64_t first_element, std::span<T> out) const {
  if (first_element < 0 || first_element + std::ssize(out) > ElementCount(array_)) {
    return absl::InternalError("A read runs past the end of an array.");
  }
  if (array_.chunks().empty()) {
    const bool single = ElementBytes(array_) == sizeof(float);
    for (size_t i = 0; i < out.size(); ++i) {
      const double value = array_.values(first_element + i);
      out[i] = static_cast<T>(single ? static_cast<float>(value) : value);
    }
    return absl::OkStatus();
  }
  if (ElementBytes(array_) == sizeof(T)) return ReadRaw(bytes_, first_element, out);
  using Stored = std::conditional_t<std::is_same_v<T, float>, double, float>;
  Stored stored[kConversionBlock];
  for (size_t done = 0; done < out.size(); done += kConversionBlock) {
    const std::span block(stored, std::min<size_t>(kConversionBlock, out.size() - done));
    RETURN_IF_ERROR(ReadRaw(bytes_, first_element + done, block));
    std::ranges::copy(block, out.begin() + done);
  }
  return absl::OkStatus();
}

template <typename T>
ArrayWriter<T>::ArrayWriter(std::span<const v1::Dimension> dimensions, Context& context)
    : bytes_(context) {
  array_.mutable_dimensions()->Add(dimensions.begin(), dimensions.end());
  array_.set_element_type(std::is_same_v<T, float> ? v1::ELEMENT_TYPE_FLOAT32
                                                   : v1::ELEMENT_TYPE_FLOAT64);
}

template <typename T>
absl::Status ArrayWriter<T>::Append(std::span<const T> elements) {
  appended_ += elements.size();
  if (ElementCount(array_) > kMostInlineElements) {
    return bytes_.Append({reinterpret_cast<const char*>(elements.data()), elements.size_bytes()},
                         appended_ == ElementCount(array_));
  }
  array_.mutable_values()->Add(elements.begin(), elements.end());
  return absl::OkStatus();
}

template <typename T>
absl::StatusOr<v1::Array> ArrayWriter<T>::Finish() {
  if (appended_ != ElementCount(array_)) {
    return absl::InternalError(
        absl::StrCat("An array of ", ElementCount(array_), " elements got ", appended_, "."));
  }
  ASSIGN_OR_RETURN(*array_.mutable_chunks(), bytes_.Finish());
  return std::move(array_);
}

template <typename T>
absl::StatusOr<std::vector<T>> ReadArray(const v1::Array& array, Context& context) {
  RETURN_IF_ERROR(context.RequireMemory(ElementCount(array) * sizeof(T), "The array"));
  std::vector<T> elements(ElementCount(array));
  RETURN_IF_ERROR(ArrayReader(array, context.chunks()).Read<T>(0, elements));
  return elements;
}

template absl::Status ArrayReader::Read(int64_t, std::span<float>) const;
template absl::Status ArrayReader::Read(int64_t, std::span<double>) const;
template class ArrayWriter<float>;
template class ArrayWriter<double>;
template absl::StatusOr<std::vector<float>> ReadArray(const v1::Array&, Context&);
template absl::StatusOr<std::vector<double>> ReadArray(const v1::Array&, Context&);

}  // namespace likeness
