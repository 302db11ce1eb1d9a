#include "services/statistics/simd/permuted_products.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "services/statistics/simd/permuted_products.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace likeness::statistics::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr int kBatch = PermutedProducts::kBatch;

// The lanes are RDMs, so a permuted cell is one broadcast load and nothing is gathered.
void AcrossRdms(const double* square, int stimuli, const uint16_t* orders, const double* rdms,
                PermutedProducts::Products& products) {
  constexpr hn::CappedTag<double, kBatch> kTag;
  for (size_t lane = 0; lane < kBatch; lane += hn::Lanes(kTag)) {
    hn::Vec<decltype(kTag)> sums[kBatch];
    HWY_UNROLL(8)
    for (int p = 0; p < kBatch; ++p) sums[p] = hn::Zero(kTag);
    const double* pair = rdms + lane;
    const uint16_t* const end = orders + stimuli * kBatch;
    for (const uint16_t* a = orders; a < end; a += kBatch) {
      const double* rows[kBatch];
      HWY_UNROLL(8)
      for (int p = 0; p < kBatch; ++p) {
        rows[p] = square + size_t{a[p]} * stimuli;
        asm("" : "+r"(rows[p]));  // Or the compiler redoes this sum for every cell.
      }
      for (const uint16_t* b = a + kBatch; b < end; b += kBatch, pair += kBatch) {
        const auto values = hn::LoadU(kTag, pair);
        HWY_UNROLL(8)
        for (int p = 0; p < kBatch; ++p) {
          sums[p] = hn::MulAdd(hn::Set(kTag, rows[p][b[p]]), values, sums[p]);
        }
      }
    }
    HWY_UNROLL(8)
    for (int p = 0; p < kBatch; ++p) hn::StoreU(sums[p], kTag, products[p] + lane);
  }
}

}  // namespace likeness::statistics::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace likeness::statistics {

PermutedProducts::PermutedProducts(std::span<const double> square, int stimuli, int rdms,
                                   absl::FunctionRef<double(int, int64_t)> value)
    : square_(square), stimuli_(stimuli), packed_((square.size() - stimuli) / 2 * kBatch, 0) {
  for (size_t pair = 0; pair < packed_.size() / kBatch; ++pair) {
    for (int rdm = 0; rdm < rdms; ++rdm) packed_[pair * kBatch + rdm] = value(rdm, pair);
  }
}

void PermutedProducts::Compute(const uint16_t* orders, Products& products) const {
  HWY_EXPORT(AcrossRdms);
  HWY_DYNAMIC_DISPATCH(AcrossRdms)(square_.data(), stimuli_, orders, packed_.data(), products);
}

}  // namespace likeness::statistics
#endif
