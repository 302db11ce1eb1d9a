// Permutation tests of time courses and maps, by sign flips of whole participants.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/data.pb.h"

namespace likeness::statistics {

// Participants' values. For a paired test they are differences.
struct ParticipantMaps {
  int64_t rows() const { return axes == 2 ? dimensions[dimensions.size() - 2].size() : 1; }
  int64_t columns() const { return dimensions.back().size(); }
  int64_t points() const { return rows() * columns(); }  // Of one map.
  int64_t count() const { return std::ssize(values) / participants.size() / points(); }
  std::span<const v1::Dimension> leading() const {
    return std::span(dimensions).first(dimensions.size() - axes);
  }

  v1::Dimension participants;
  std::vector<v1::Dimension> dimensions;  // Of one participant's values.
  // Points are neighbours along the last 1 or 2 dimensions. The others tell maps apart.
  int axes = 1;
  // [participant, dimensions...]. A point is tested on the participants who are not NaN there.
  std::span<const double> values;
  bool single_precision = false;  // They were stored as float32, so ties are less exact.
};

enum class ClusterStatistic { kMass, kTfce, kMaxT };
enum class Tail { kAbove, kBelow, kBoth };

struct ClusterOptions {
  ClusterStatistic statistic = ClusterStatistic::kMass;
  Tail tail = Tail::kAbove;
  double chance = 0;
  double threshold_p = 0.05;          // A cluster's points are past this, in the test's tails,
  std::optional<double> threshold_t;  // or past this |t|.
  double extent_power = 0.5, height_power = 2;  // TFCE's E and H.
  int permutations = 5000;
  int64_t seed = 0;
  bool correct_over_maps = true;  // Or else within each map alone.
  double alpha = 0.05;
};

// Neighbouring points past the threshold or, for TFCE and max-t, with p at most alpha.
struct Cluster {
  int64_t map = 0;
  int64_t size = 0;
  double mass = 0;          // The sum of t.
  double p = 1;             // Over the family. For TFCE and max-t, the least of its points'.
  double p_within_map = 1;  // Had its map been the only one.
  int64_t first_row = 0, last_row = 0, first_column = 0, last_column = 0;
  int64_t peak = 0;  // The point of its map with the largest |t|.
};

struct ClusterTest {
  // These are [dimensions...]. Where t is undefined it is NaN, and a note says why.
  std::vector<double> t;
  std::vector<double> p;          // Outside clusters, 1.
  std::vector<double> enhanced;   // TFCE's scores, with the sign of t. Otherwise empty.
  std::vector<Cluster> clusters;  // By falling |mass|.
  int64_t flips = 0;
  bool exact = false;  // The flips are all that there are.
  std::vector<std::string> notes;
};

// The same seed gives the same flips, to every map and every call. Refuses fewer than two
// participants. It calls RunSharded: see there for what that asks of the caller.
absl::StatusOr<ClusterTest> TestClusters(const ParticipantMaps& maps, const ClusterOptions& options,
                                         Context& context);

// Refuses maps that are too large to test. It needs none of their values.
absl::Status CheckPointCount(const ParticipantMaps& maps);

}  // namespace likeness::statistics
