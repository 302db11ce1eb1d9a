#include "services/statistics/joining/attributes.h"

#include <utility>

#include "common/data/columns.h"

namespace likeness::statistics {

void CarryAttributes(const Columns& attributes, std::span<const int> rows, Columns& out) {
  for (v1::Column& column : SelectRows(attributes, rows)) {
    if (!FindColumn(out, column.name())) *out.Add() = std::move(column);
  }
}

}  // namespace likeness::statistics
