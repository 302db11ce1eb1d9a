#include "services/statistics/clusters/cluster_test.h"

#include <algorithm>
#include <cmath>

#include "common/compute/sharding.h"
#include "common/data/label_at.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "common/numerics/vectors.h"
#include "common/numerics/workspaces.h"
#include "hwy/contrib/sort/vqsort.h"
#include "services/statistics/clusters/flipper.h"

namespace likeness::statistics {
namespace {

constexpr int64_t kMostPoints = 100'000'000;  // In a map, whose cells are counted in ints.
constexpr int64_t kMostAtOnce = 1 << 20;      // Statistics in the bytes of one range of flips.
constexpr int64_t kValuesInTurn = 1 << 15;    // Small maps are flipped together, up to this.

// Refuses infinite values, and says who lacks any.
absl::Status CheckValues(const ParticipantMaps& maps, std::vector<std::string>& notes) {
  const int64_t each = maps.points() * maps.count();
  std::vector<std::string> lacking;
  int64_t missing = 0;
  for (int64_t who = 0; who < maps.participants.size(); ++who) {
    const std::span<const double> values = maps.values.subspan(who * each, each);
    if (FirstNotFinite(values) == values.size()) continue;
    lacking.push_back(LabelAt(maps.participants, who));
    if (std::ranges::any_of(values, [](double value) { return std::isinf(value); })) {
      return BadInput("Participant ", Quoted(lacking.back()),
                      " has an infinite value. To leave a value out, make it NaN.");
    }
    missing += std::ranges::count_if(values, [](double value) { return std::isnan(value); });
  }
  if (missing == 0) return absl::OkStatus();
  notes.push_back(absl::StrCat("Missing (NaN): ", Counted(missing, "value"), ", of ",
                               lacking.size() == 1 ? "participant " : "participants ",
                               QuotedList(lacking),
                               ". Each point was tested on the participants who have it."));
  return absl::OkStatus();
}

absl::Status NoteOddities(std::span<const StandardMap> standard, int64_t points,
                          std::vector<std::string>& notes) {
  const auto note = [&](int64_t Oddities::* kind, std::string_view what) {
    int64_t count = 0;
    for (const StandardMap& map : standard) count += map.oddities.*kind;
    if (count > 0) notes.push_back(absl::StrCat("At ", Counted(count, "point"), what));
    return count;
  };
  const int64_t too_few =
      note(&Oddities::too_few,
           ", fewer than two participants have a value, so t is undefined and p is 1.");
  note(&Oddities::at_chance,
       ", every participant is exactly at chance (zero variance), so t is undefined and p is 1.");
  note(
      &Oddities::constant,
      ", every participant has the same value (zero variance). The infinite t counts as a million, "
      "in the flips too, and outweighs the rest of its cluster's mass.");
  if (too_few < points) return absl::OkStatus();
  return BadInput("At no point do two participants have a value: the rest are NaN.");
}

// The largest statistic of each flip, in rising order.
class NullDistribution {
 public:
  NullDistribution(std::span<double> largest, bool exact, bool single_precision)
      : largest_(largest), exact_(exact), tolerance_(single_precision ? 1e-6 : 1e-10) {
    hwy::VQSort(largest.data(), largest.size(), hwy::SortAscending());
  }

  // Flips that tie with the data count, whichever way they were rounded.
  double P(double observed) const {
    if (std::isnan(observed)) return 1;
    const double least = observed - tolerance_ * std::max(std::abs(observed), 1.0);
    // A full enumeration already holds the data.
    const double data = exact_ ? 0 : 1;
    return (largest_.end() - std::ranges::lower_bound(largest_, least) + data) /
           (largest_.size() + data);
  }

 private:
  std::span<const double> largest_;
  bool exact_;
  double tolerance_;
};

class Tester {
 public:
  Tester(const ParticipantMaps& maps, const ClusterOptions& options, Context& context)
      : maps_(maps),
        options_(options),
        context_(context),
        grid_{maps.rows(), maps.columns()},
        count_(maps.count()),
        everyone_(maps.participants.size()),
        flips_(everyone_, options),
        need_{"The cluster test",
              sizeof(double) * (1.0 * maps.values.size() + (count_ + 1.0) * flips_.count() +
                                (everyone_ + 9.0) * count_ * grid_.cells() + 2.0 * kMostAtOnce),
              Flipper::Bytes(grid_, everyone_)} {}

  absl::StatusOr<ClusterTest> Run() && {
    RETURN_IF_ERROR(context_.RequireMemory(need_.shared_bytes + need_.workspace_bytes, need_.what));
    RETURN_IF_ERROR(CheckValues(maps_, test_.notes));
    RETURN_IF_ERROR(StandardiseMaps());
    RETURN_IF_ERROR(Flip());
    RETURN_IF_ERROR(Judge());
    return std::move(test_);
  }

 private:
  template <typename Body>
  absl::Status WithFlippers(int64_t count, Body body) {
    return ForEachWithWorkspace(
        count, need_, context_, [&] { return Flipper(grid_, everyone_, options_); }, body);
  }

  std::span<double> PartOf(std::vector<double>& values, int64_t map) const {
    return std::span(values).subspan(map * maps_.points(), maps_.points());
  }

  absl::Status StandardiseMaps() {
    std::vector<double> thresholds(everyone_ + 1);
    for (int n = 2; n <= everyone_; ++n) thresholds[n] = ThresholdFor(n, options_);
    test_.t.resize(count_ * maps_.points());
    standard_.resize(count_);
    RETURN_IF_ERROR(context_.ParallelFor(count_, [&](int64_t map, int) {
      standard_[map] = Standardise(maps_, map, options_, thresholds, PartOf(test_.t, map));
      return absl::OkStatus();
    }));
    return NoteOddities(standard_, std::ssize(test_.t), test_.notes);
  }

  // A range's bytes are [flip, map]. Each map meets all its batches in turn, to stay in the cache.
  absl::Status Flip() {
    test_.flips = flips_.count();
    test_.exact = flips_.exact();
    largest_.resize(count_ * flips_.count());
    largest_of_all_.assign(flips_.count(), -INFINITY);
    const int64_t together = std::max<int64_t>(1, kValuesInTurn / (grid_.cells() * everyone_));
    const int64_t groups = (count_ + together - 1) / together;
    std::vector<double> found;
    const auto compute = [&](ItemRange range) -> absl::StatusOr<std::string_view> {
      const int64_t batches = (range.size() + kFlipBatch - 1) / kFlipBatch;
      found.resize(batches * kFlipBatch * count_);
      RETURN_IF_ERROR(WithFlippers(groups * batches, [&](int64_t index, Flipper& flipper) {
        const int64_t first = index % batches * kFlipBatch, group = index / batches;
        for (int64_t map = group * together; map < std::min(count_, (group + 1) * together);
             ++map) {
          const auto largest = flipper.Largest(standard_[map], flips_, range.begin + first);
          for (int i = 0; i < kFlipBatch; ++i) found[(first + i) * count_ + map] = largest[i];
        }
        context_.Advance((index + 1) * range.size() / (groups * batches) -
                         index * range.size() / (groups * batches));
      }));
      return BytesOf<double>(std::span(found).first(range.size() * count_));
    };
    const auto collect = [&](ItemRange range, std::string_view bytes) {
      const double* value = NumbersIn<double>(bytes).data();
      for (int64_t flip = range.begin; flip < range.end; ++flip) {
        for (int64_t map = 0; map < count_; ++map, ++value) {
          largest_[map * flips_.count() + flip] = *value;
          largest_of_all_[flip] = std::max(largest_of_all_[flip], *value);
        }
      }
      return absl::OkStatus();
    };
    return RunSharded({.stage = "Flipping signs",
                       .items = flips_.count(),
                       .grain = kFlipBatch,
                       .most = std::max<int64_t>(1, kMostAtOnce / count_ / kFlipBatch) * kFlipBatch,
                       .compute = compute,
                       .collect = collect},
                      context_);
  }

  absl::Status Judge() {
    test_.p.resize(test_.t.size());
    if (options_.statistic == ClusterStatistic::kTfce) test_.enhanced.resize(test_.t.size());
    const NullDistribution of_all(largest_of_all_, flips_.exact(), maps_.single_precision);
    std::vector<std::vector<Cluster>> clusters(count_);
    RETURN_IF_ERROR(WithFlippers(count_, [&](int64_t map, Flipper& flipper) {
      const auto largest = std::span(largest_).subspan(map * flips_.count(), flips_.count());
      const NullDistribution own(largest, flips_.exact(), maps_.single_precision);
      clusters[map] = JudgeMap(map, options_.correct_over_maps ? of_all : own, own, flipper);
    }));
    for (const std::vector<Cluster>& of_map : clusters) {
      test_.clusters.insert(test_.clusters.end(), of_map.begin(), of_map.end());
    }
    std::ranges::stable_sort(test_.clusters, std::greater(),
                             [](const Cluster& cluster) { return std::abs(cluster.mass); });
    return absl::OkStatus();
  }

  std::vector<Cluster> JudgeMap(int64_t map, const NullDistribution& family,
                                const NullDistribution& own, Flipper& flipper) {
    const int64_t points = maps_.points();
    const std::span<const double> t = PartOf(test_.t, map);
    const std::span<double> p = PartOf(test_.p, map);
    std::vector<double> statistics(points);
    std::vector<int> numbers(points);
    flipper.Observe(standard_[map], statistics, numbers);
    for (int64_t point = 0; point < points; ++point) p[point] = family.P(statistics[point]);
    if (options_.statistic != ClusterStatistic::kMass) {
      std::vector<int> signs(points);
      for (int64_t point = 0; point < points; ++point) {
        signs[point] = p[point] > options_.alpha ? 0 : t[point] < 0 ? -1 : 1;
      }
      flipper.NumberRegions(signs, numbers);
    }
    for (int64_t point = 0; !test_.enhanced.empty() && point < points; ++point) {
      const double score = statistics[point];
      test_.enhanced[map * points + point] = std::isnan(score) ? 0 : std::copysign(score, t[point]);
    }

    std::vector<Cluster> clusters;
    std::vector<int> places(grid_.cells(), -1);
    for (int64_t point = 0; point < points; ++point) {
      if (numbers[point] < 0) continue;
      const int64_t row = point / grid_.columns, column = point % grid_.columns;
      int& place = places[numbers[point]];
      if (place < 0) {
        place = clusters.size();
        clusters.push_back({.map = map, .first_row = row, .first_column = column, .peak = point});
      }
      Cluster& cluster = clusters[place];
      ++cluster.size;
      cluster.mass += t[point];
      cluster.p = std::min(cluster.p, p[point]);
      cluster.p_within_map = std::min(cluster.p_within_map, own.P(statistics[point]));
      cluster.last_row = row;
      cluster.first_column = std::min(cluster.first_column, column);
      cluster.last_column = std::max(cluster.last_column, column);
      if (std::abs(t[point]) > std::abs(t[cluster.peak])) cluster.peak = point;
    }
    return clusters;
  }

  const ParticipantMaps& maps_;
  const ClusterOptions& options_;
  Context& context_;
  const Grid grid_;
  const int64_t count_;  // Of maps.
  const int everyone_;
  const SignFlips flips_;
  const MemoryNeed need_;
  std::vector<StandardMap> standard_;
  std::vector<double> largest_;  // [map, flip]
  std::vector<double> largest_of_all_;
  ClusterTest test_;
};

}  // namespace

absl::Status CheckPointCount(const ParticipantMaps& maps) {
  if (maps.points() <= kMostPoints) return absl::OkStatus();
  return BadInput("A map has ", Counted(maps.points(), "point"), ", and may have ",
                  Counted(kMostPoints, "point"), ". Downsample it.");
}

absl::StatusOr<ClusterTest> TestClusters(const ParticipantMaps& maps, const ClusterOptions& options,
                                         Context& context) {
  if (maps.participants.size() < 2) {
    return BadInput(
        "A cluster test flips the signs of whole participants, so it needs at least "
        "two, and there is only one participant.");
  }
  RETURN_IF_ERROR(CheckPointCount(maps));
  ASSIGN_OR_RETURN(ClusterTest test, Tester(maps, options, context).Run());
  if (const double least = 1.0 / (test.flips + !test.exact); least > options.alpha) {
    test.notes.push_back(absl::StrCat("With ",
                                      test.exact ? Counted(maps.participants.size(), "participant")
                                                 : Counted(test.flips, "permutation"),
                                      ", no result can be below ", PValue(least),
                                      ", so nothing can be significant at ", options.alpha, "."));
  }
  return test;
}

}  // namespace likeness::statistics
