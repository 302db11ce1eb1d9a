#include "services/decoding/preprocessing/ica/decomposition.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/errors/phrases.h"
#include "common/numerics/vectors.h"
#include "common/numerics/workspaces.h"
#include "services/decoding/preprocessing/ica/picard.h"
#include "services/decoding/preprocessing/plan/marks.h"
#include "services/decoding/preprocessing/plan/rows.h"

namespace likeness::decoding::preprocessing {
namespace {

constexpr double kFittedRate = 200;
constexpr int kFewestSamplesPerChannel = 10;
// A direction is no part of the rank if its variance is below either share: of the median channel's
// (which one wild channel does not move), or of the largest.
constexpr double kShareOfMedian = 1e-6, kShareOfLargest = 1e-12;
// Sums of blocks, the steps that Picard remembers, and a few more.
constexpr double kMatricesHeld = kMostTileBlocks + 48;

std::vector<double> TypeScales(const Cohort& cohort, std::span<const int> channels,
                               const Matrix& covariance) {
  std::map<std::string_view, std::vector<double>> variances;
  for (size_t i = 0; i < channels.size(); ++i) {
    variances[cohort.channels[channels[i]].type].push_back(covariance(i, i));
  }
  std::vector<double> scales;
  for (const int channel : channels) {
    const std::vector<double>& of_type = variances[cohort.channels[channel].type];
    scales.push_back(Sum(of_type) > 0 ? std::sqrt(Sum(of_type) / of_type.size()) : 1);
  }
  return scales;
}

// Sets the decomposition to the principal components of its first `size` channels.
absl::Status Whiten(const Matrix& of_all, int size, int most, Decomposition& found) {
  Matrix covariance(size, size);
  std::vector<double> variances;
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j < size; ++j)
      covariance(i, j) = of_all(i, j) / (found.scales[i] * found.scales[j]);
    variances.push_back(covariance(i, i));
  }
  std::ranges::sort(variances);
  ASSIGN_OR_RETURN(const Eigensystem axes, SymmetricEigensystem(std::move(covariance)));
  const double least =
      std::max(kShareOfMedian * variances[size / 2], kShareOfLargest * axes.values.back());
  found.rank = std::ranges::count_if(axes.values, [&](double value) { return value > least; });
  if (found.rank < 2) {
    return BadInput("ICA needs two or more independent signals, and the good brain channels have ",
                    found.rank, ".");
  }
  found.unmixing = found.patterns = Matrix(std::min(found.rank, most), of_all.rows());
  for (int component = 0; component < found.size(); ++component) {
    const std::span<const double> axis = axes.vectors.row(size - 1 - component);
    // With a fixed sign, the seeded start is the same in any unit.
    const double largest = std::ranges::max(axis, {}, [](double x) { return std::abs(x); });
    const double spread = std::copysign(std::sqrt(axes.values[size - 1 - component]), largest);
    for (int i = 0; i < size; ++i) {
      found.unmixing(component, i) = axis[i] / spread / found.scales[i];
      found.patterns(component, i) = axis[i] * spread * found.scales[i];
    }
  }
  return absl::OkStatus();
}

void Order(Decomposition& found) {
  const int channels = found.brain_count;
  std::vector<double> shares, signs, scaled(channels);
  for (int component = 0; component < found.size(); ++component) {
    std::ranges::transform(found.patterns.row(component).first(channels), found.scales,
                           scaled.begin(), std::divides());
    shares.push_back(Dot(scaled, scaled) / channels);
    signs.push_back(std::ranges::max(scaled) < LargestMagnitude(scaled) ? -1 : 1);
  }
  std::vector<int> order = RowsFrom(0, found.size());
  std::ranges::stable_sort(order, std::greater(), [&](int component) { return shares[component]; });
  Matrix shuffle(found.size(), found.size());
  for (int place = 0; place < found.size(); ++place) {
    shuffle(place, order[place]) = signs[order[place]];
    found.shares.push_back(shares[order[place]]);
  }
  found.unmixing = Product(shuffle, found.unmixing);
  found.patterns = Product(shuffle, found.patterns);
}

// Regresses each component on the brain channels, which `whitening` makes white.
void UnmixFromBrain(const Matrix& whitening, Decomposition& found) {
  Matrix slopes = Product(found.patterns, Transposed(whitening));
  for (int component = 0; component < found.size(); ++component) {
    const std::span<double> row = slopes.row(component);
    found.reach.push_back(Dot(row, row));
    if (found.reach.back() > 0) ShiftAndScale(row, 0, 1 / found.reach.back(), row);
  }
  found.brain_unmixing = Product(slopes, whitening);
}

}  // namespace

// Other padding would pin the ends of a high-passed epoch to zero, and so spread a blink at one end
// over the whole of it.
Sampling::Sampling(const Plan& plan, const Subject& subject, int64_t step)
    : padding(plan.cohort.epochs ? Padding::kZero : Padding::kReflect) {
  for (const Stretch& stretch : subject.stretches) {
    const auto marks = MarksIn(plan.cohort, stretch, plan.conditions.of_row, stretch.ratio);
    for (const ItemRange& range : Between(marks, stretch.length)) {
      segments.push_back({stretch.start + range.begin, stretch.start + range.end});
    }
    for (const ItemRange& range : Between(marks, stretch.length, true)) {
      for (int64_t at = range.begin; at < range.end; at += step) {
        samples.push_back(stretch.start + at);
      }
    }
  }
}

absl::StatusOr<Tiles> FilteredCopy(const Signals& signals, std::span<const EyeSignal> rows,
                                   const Sampling& sampling, const std::optional<FirDesign>& design,
                                   Context& context) {
  struct Workspace {
    Buffer<double> signal, filtered;
    Fir::Scratch scratch;
  };
  const double size = rows.size(), filter_bytes = design ? Fir::Bytes(*design) : 0;
  const MemoryNeed need = {"ICA",
                           signals.bytes() +
                               (sizeof(float) * size + sizeof(int64_t)) * sampling.samples.size() +
                               kMatricesHeld * sizeof(double) * size * size + filter_bytes,
                           2.0 * sizeof(double) * signals.length + filter_bytes};
  RETURN_IF_ERROR(context.RequireMemory(need.shared_bytes + need.workspace_bytes, need.what));
  std::optional<Fir> filter;
  if (design) {
    filter.emplace(*design, std::ranges::max(sampling.segments, {}, &ItemRange::size).size(),
                   sampling.padding);
  }
  Tiles tiles(std::ssize(rows), std::ssize(sampling.samples));
  const auto copy = [&](int64_t row, Workspace& work) {
    const std::span<const float> plus = signals.row(rows[row].plus);
    work.signal.resize(signals.length);
    std::ranges::copy(plus, work.signal.begin());
    if (rows[row].minus >= 0) {
      std::ranges::transform(work.signal, signals.row(rows[row].minus), work.signal.begin(),
                             std::minus());
    }
    work.filtered.resize(signals.length);
    for (size_t i = 0; filter && i < sampling.segments.size(); ++i) {
      const ItemRange& segment = sampling.segments[i];
      const auto part = std::span(work.signal).subspan(segment.begin, segment.size());
      // A high-pass lets a little of an offset through, and each run has its own.
      ShiftAndScale(part, Sum(part) / part.size(), 1, part);
      filter->Apply(part, std::span(work.filtered).subspan(segment.begin, segment.size()),
                    work.scratch);
    }
    Buffer<double>& ready = filter ? work.filtered : work.signal;
    for (size_t i = 0; i < sampling.samples.size(); ++i) ready[i] = ready[sampling.samples[i]];
    tiles.SetCentred(row, std::span(ready).first(sampling.samples.size()));
  };
  RETURN_IF_ERROR(
      ForEachWithWorkspace(rows.size(), need, context, [] { return Workspace(); }, copy));
  return tiles;
}

int64_t IcaStep(const Plan& plan) {
  if (plan.request.has_ica_step()) return plan.request.ica_step();
  return std::max<int64_t>(plan.cohort.rate / kFittedRate, 1);
}

absl::StatusOr<Decomposition> Decompose(const Plan& plan, const Subject& subject,
                                        const Signals& signals, Context& context) {
  const v1::PreprocessRequest& request = plan.request;
  Decomposition found;
  std::vector<EyeSignal> rows;
  for (int channel = 0; channel < std::ssize(signals.bad); ++channel) {
    if (signals.bad[channel] || !plan.cohort.channels[channel].records_brain()) continue;
    found.channels.push_back(channel);
    rows.push_back({.plus = channel});
  }
  const Sampling sampling(plan, subject, IcaStep(plan));
  found.samples = std::ssize(sampling.samples);
  if (rows.size() < 2 || found.samples < kFewestSamplesPerChannel * std::ssize(rows)) {
    return BadInput("ICA needs two or more good brain channels, and ", kFewestSamplesPerChannel,
                    " samples for each outside BAD events. There are ",
                    Counted(rows.size(), "channel"), " and ", Counted(found.samples, "sample"),
                    ".");
  }
  found.brain_count = std::ssize(rows);
  for (const int channel : plan.eog) {
    if (signals.bad[channel]) continue;
    found.channels.push_back(channel);
    rows.push_back({.plus = channel});
  }
  std::optional<FirDesign> high_pass;
  if (request.high_pass() < kIcaHighPass) {
    ASSIGN_OR_RETURN(high_pass, FirDesign::Band(plan.cohort.rate, kIcaHighPass, std::nullopt));
  }
  ASSIGN_OR_RETURN(Tiles tiles, FilteredCopy(signals, rows, sampling, high_pass, context));
  ASSIGN_OR_RETURN(const Matrix covariance, tiles.Covariance(context));
  found.scales = TypeScales(plan.cohort, found.channels, covariance);
  const int most = request.has_ica_components() ? request.ica_components() : std::ssize(rows);
  Decomposition of_brain = found;
  RETURN_IF_ERROR(Whiten(covariance, found.brain_count, found.brain_count, of_brain));
  RETURN_IF_ERROR(Whiten(covariance, std::ssize(rows), most, found));
  found.rank = of_brain.rank;
  RETURN_IF_ERROR(tiles.Transform(found.unmixing, context));
  ASSIGN_OR_RETURN(
      const Rotation rotation,
      Picard(tiles, {request.ica_iterations(), request.ica_tolerance(), request.seed()}, context));
  found.unmixing = Product(rotation.rows, found.unmixing);
  found.patterns = Product(rotation.rows, found.patterns);
  found.iterations = rotation.iterations;
  found.gradient = rotation.gradient;
  Order(found);
  UnmixFromBrain(of_brain.unmixing, found);
  return found;
}

}  // namespace likeness::decoding::preprocessing
