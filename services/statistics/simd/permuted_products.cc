// Gather instructions are slow, so neither kernel has any.
#include "services/statistics/simd/permuted_products.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "services/statistics/simd/permuted_products.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace likeness::statistics::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr int kBatch = PermutedProducts::kBatch;
constexpr int kBand = 4;

// The lanes are RDMs, so a permuted cell is one broadcast load. `rdms` is [pair, kBatch].
void AcrossRdms(const double* square, int stride, int stimuli, const uint16_t* orders,
                const double* rdms, PermutedProducts::Products& products) {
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
        rows[p] = square + size_t{a[p]} * stride;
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

// For a single RDM the lanes are a band of rows. The permuted rows are interleaved into `columns`,
// so that a permuted column of theirs is one load. `rdm` is [band, later stimulus, kBand].
void AcrossRows(const double* square, int stride, int stimuli, const uint16_t* orders,
                const double* rdm, double* columns, PermutedProducts::Products& products) {
  constexpr hn::ScalableTag<double> kWide;
  constexpr hn::CappedTag<double, kBand> kTag;
  constexpr int kAtOnce = 4;
  for (int first = 0; first < kBatch; first += kAtOnce) {
    hn::Vec<decltype(kTag)> sums[kAtOnce];
    HWY_UNROLL(4)
    for (auto& sum : sums) sum = hn::Zero(kTag);
    const double* values = rdm;
    for (int a = 0; a < stimuli; a += kBand) {
      for (int p = 0; p < kAtOnce; ++p) {
        const auto row = [&](int i) {
          return square +
                 size_t{orders[std::min(a + i, stimuli - 1) * kBatch + first + p]} * stride;
        };
        const double *r0 = row(0), *r1 = row(1), *r2 = row(2), *r3 = row(3);
        for (int c = 0; c < stride; c += hn::Lanes(kWide)) {
          hn::StoreInterleaved4(hn::Load(kWide, r0 + c), hn::Load(kWide, r1 + c),
                                hn::Load(kWide, r2 + c), hn::Load(kWide, r3 + c), kWide,
                                columns + (p * stride + c) * kBand);
        }
      }
      for (int b = a + 1; b < stimuli; ++b, values += kBand) {
        for (size_t lane = 0; lane < kBand; lane += hn::Lanes(kTag)) {
          const auto value = hn::Load(kTag, values + lane);
          HWY_UNROLL(4)
          for (int p = 0; p < kAtOnce; ++p) {
            const double* column =
                columns + p * stride * kBand + size_t{orders[b * kBatch + first + p]} * kBand;
            sums[p] = hn::MulAdd(hn::Load(kTag, column + lane), value, sums[p]);
          }
        }
      }
    }
    HWY_UNROLL(4)
    for (int p = 0; p < kAtOnce; ++p) products[first + p][0] = hn::ReduceSum(kTag, sums[p]);
  }
}

}  // namespace likeness::statistics::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace likeness::statistics {

using HWY_NAMESPACE::kBand;

PermutedProducts::PermutedProducts(std::span<const double> permuted, int stimuli, int rdms,
                                   absl::FunctionRef<double(int, int64_t)> value)
    : stimuli_(stimuli), stride_((stimuli + 7) / 8 * 8), rdms_(rdms) {
  square_.assign(size_t{1} * stimuli * stride_, 0);
  packed_.assign(rdms == 1 ? permuted.size() + kBand * stride_ : permuted.size() * kBatch, 0);
  int64_t pair = 0, band = 0;
  for (int64_t a = 0; a < stimuli; ++a) {
    const int64_t first_row = a / kBand * kBand;
    if (a > 0 && a == first_row) band += (stimuli - 1 - (a - kBand)) * kBand;
    for (int64_t b = a + 1; b < stimuli; ++b, ++pair) {
      square_[a * stride_ + b] = square_[b * stride_ + a] = permuted[pair];
      if (rdms == 1) {
        packed_[band + (b - first_row - 1) * kBand + a - first_row] = value(0, pair);
        continue;
      }
      for (int r = 0; r < rdms; ++r) packed_[pair * kBatch + r] = value(r, pair);
    }
  }
}

void PermutedProducts::Compute(const uint16_t* orders, Buffer<double>& scratch,
                               Products& products) const {
  HWY_EXPORT(AcrossRdms);
  HWY_EXPORT(AcrossRows);
  if (rdms_ > 1) {
    return HWY_DYNAMIC_DISPATCH(AcrossRdms)(square_.data(), stride_, stimuli_, orders,
                                            packed_.data(), products);
  }
  scratch.resize(kBatch * kBand * stride_);
  HWY_DYNAMIC_DISPATCH(AcrossRows)(square_.data(), stride_, stimuli_, orders, packed_.data(),
                                   scratch.data(), products);
}

}  // namespace likeness::statistics
#endif
