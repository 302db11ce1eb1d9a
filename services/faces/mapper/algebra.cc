#include "services/faces/mapper/algebra.h"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/mm.h>

#include <algorithm>

#include "common/numerics/matrix.h"
#include "common/ops/ops.h"

namespace likeness::faces {

absl::Status ForEachBlock(int64_t items, int64_t size, Context& context,
                          absl::FunctionRef<absl::Status(int64_t, int64_t)> body) {
  return context.ParallelFor((items + size - 1) / size, [&](int64_t block, int) {
    KeepWorkOnThisThread();
    return body(block * size, std::min(size, items - block * size));
  });
}

absl::StatusOr<at::Tensor> SharedProduct(const at::Tensor& a, const at::Tensor& b,
                                         Context& context) {
  constexpr int64_t kBlockMultiplications = int64_t{1} << 31;
  const at::Tensor product = a.new_empty({a.size(0), b.size(1)});
  const int64_t rows = std::clamp<int64_t>(kBlockMultiplications / b.numel(), 16, 512);
  RETURN_IF_ERROR(ForEachBlock(a.size(0), rows, context, [&](int64_t first, int64_t count) {
    at::Tensor out = product.narrow(0, first, count);
    at::mm_out(out, a.narrow(0, first, count), b);
    return absl::OkStatus();
  }));
  return product;
}

absl::StatusOr<PrincipalAxes> PrincipalAxesOf(const at::Tensor& rows, Context& context) {
  const int size = rows.size(1);
  ASSIGN_OR_RETURN(const at::Tensor products, SharedProduct(rows.t(), rows, context));
  Matrix symmetric(size, size);
  at::from_blob(symmetric.data(), {size, size}, at::kDouble).copy_(products);
  ASSIGN_OR_RETURN(Eigensystem rising, SymmetricEigensystem(std::move(symmetric)));
  return PrincipalAxes{
      at::from_blob(rising.values.data(), {size}, at::kDouble).flip(0).clamp_min(0),
      at::from_blob(rising.vectors.data(), {size, size}, at::kDouble).flip(0).t().contiguous()};
}

}  // namespace likeness::faces
