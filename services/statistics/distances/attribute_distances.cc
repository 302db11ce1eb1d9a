#include "services/statistics/distances/attribute_distances.h"

#include <cmath>

#include "common/data/array.h"

namespace likeness::statistics {
namespace {

double Between(const v1::Column& column, int a, int b, bool categorical) {
  if (column.texts().empty()) {
    const double difference = std::abs(column.numbers(a) - column.numbers(b));
    return categorical && difference > 0 ? 1 : difference;
  }
  if (column.texts(a).empty() || column.texts(b).empty()) return NAN;
  return column.texts(a) != column.texts(b);
}

}  // namespace

Buffer<double> AttributeDistances(const v1::Column& column, std::span<const int> rows,
                                  bool categorical) {
  Buffer<double> pairs(PairCount(rows.size()));
  double* pair = pairs.data();
  for (size_t a = 0; a < rows.size(); ++a) {
    for (size_t b = a + 1; b < rows.size(); ++b)
      *pair++ = Between(column, rows[a], rows[b], categorical);
  }
  return pairs;
}

}  // namespace likeness::statistics
