// Reading and writing Arrays. Elements are row-major, float or double, and need not fit in memory.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/data/chunks.h"

namespace likeness {

inline constexpr std::string_view kStimulusDimension = "stimulus";
inline constexpr std::string_view kUnitDimension = "unit";
inline constexpr std::string_view kParticipantDimension = "participant";
inline constexpr std::string_view kPairDimension = "pair";

v1::Dimension MakeDimension(std::string_view name, int64_t size,
                            std::span<const std::string> labels = {});

// The attribute in which an import keeps the numbers 0..n-1 or 1..n that stood in place of ids.
inline constexpr std::string_view kRowNumber = "row_number";
// Refuses ids that are those numbers in another order, since the numbers may have been ids after
// all.
absl::Status CheckRowNumbers(const v1::Dimension& dimension, std::span<const std::string> ids);

// Pairs are the upper triangle, row by row, as in SciPy's pdist.
constexpr int64_t PairCount(int64_t stimuli) { return stimuli * (stimuli - 1) / 2; }
// Takes a < b.
constexpr int64_t PairIndex(int64_t a, int64_t b, int64_t stimuli) {
  return a * (2 * stimuli - a - 3) / 2 + b - 1;
}
// The n with PairCount(n) == pairs, or 0 if there is none.
int64_t StimuliForPairs(int64_t pairs);
v1::Dimension MakePairDimension(int64_t stimuli, std::span<const std::string> ids = {});
// True if the last dimension is "pair".
bool HoldsRdms(const v1::Array& array);

int64_t ElementCount(const v1::Array& array);
int ElementBytes(const v1::Array& array);

// Reads runs of elements as T (float or double), converting if need be. Thread-safe.
// `array` must be valid and outlive the reader.
class ArrayReader {
 public:
  ArrayReader(const v1::Array& array, ChunkStore& store)
      : array_(array), bytes_(array.chunks(), store) {}

  template <typename T>
  absl::Status Read(int64_t first_element, std::span<T> out) const;

 private:
  const v1::Array& array_;
  ChunkReader bytes_;
};

// Writes an Array of T (float or double) from its first element to its last. A small array keeps
// its elements in `values`, where any client can read them.
template <typename T>
class ArrayWriter {
 public:
  ArrayWriter(std::span<const v1::Dimension> dimensions, Context& context);
  absl::Status Append(std::span<const T> elements);
  // Fails unless the elements appended fill the dimensions.
  absl::StatusOr<v1::Array> Finish();

 private:
  v1::Array array_;
  ChunkWriter bytes_;
  int64_t appended_ = 0;
};

// All the elements, if they fit the memory budget.
template <typename T>
absl::StatusOr<std::vector<T>> ReadArray(const v1::Array& array, Context& context);

template <typename T>
absl::StatusOr<v1::Array> WriteArray(const std::vector<v1::Dimension>& dimensions,
                                     std::span<const T> elements, Context& context) {
  ArrayWriter<T> writer(dimensions, context);
  RETURN_IF_ERROR(writer.Append(elements));
  return writer.Finish();
}

}  // namespace likeness
