// Linear algebra on CPU tensors, in fixed blocks: threads share it, it can be cancelled, and no bit
// depends on their number.
#pragma once

#include <ATen/core/Tensor.h>

#include "common/compute/context.h"
#include "common/errors/status.h"

namespace likeness::faces {

// Calls body(first, count) for each block of at most `size` of the items. It may call ATen.
absl::Status ForEachBlock(int64_t items, int64_t size, Context& context,
                          absl::FunctionRef<absl::Status(int64_t first, int64_t count)> body);

absl::StatusOr<at::Tensor> SharedProduct(const at::Tensor& a, const at::Tensor& b,
                                         Context& context);

// In doubles.
inline at::Tensor ColumnSquares(const at::Tensor& rows) {
  return rows.square().sum(0, /*keepdim=*/false, at::kDouble);
}

// Doubles.
struct PrincipalAxes {
  at::Tensor squares;  // Of the rows along each axis. Falling, and never negative.
  at::Tensor axes;     // [column, axis]
};

// Of rows that are centred already. Their products are taken in their own precision.
absl::StatusOr<PrincipalAxes> PrincipalAxesOf(const at::Tensor& rows, Context& context);

}  // namespace likeness::faces
