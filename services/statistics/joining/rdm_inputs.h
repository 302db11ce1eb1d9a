#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/data/array.h"
#include "common/data/stimulus_join.h"
#include "services/statistics/joining/leading_dimensions.h"

namespace likeness::statistics {

// One participant or model: the mean of some of an input's RDMs, usually of just one.
struct NamedRdm {
  std::string name;
  int input;
  std::vector<int64_t> indices;
};

// Adds up RDMs, and gives each pair's mean over those that have it.
class RdmMean {
 public:
  explicit RdmMean(int64_t pairs) : sums_(pairs), counts_(pairs) {}
  void Add(std::span<const double> rdm);
  void Get(std::span<double> mean) const;

 private:
  std::vector<double> sums_;
  std::vector<int> counts_;
};

// Fills `out` with the RDM of the stimuli at `places`, in that order.
void SelectPairs(std::span<const double> pairs, int64_t stimuli, std::span<const int> places,
                 std::span<double> out);

// A request's RDMs, [..., pair] or square, read with their stimuli in one order.
// The inputs must outlive it. Its const methods are thread-safe.
class RdmInputs {
 public:
  // RDMs that are to be `compared` need three stimuli.
  static absl::StatusOr<RdmInputs> Join(std::span<const v1::Input* const> inputs,
                                        const v1::Input& stimuli, bool common_only,
                                        Context& context, bool compared = true);

  const StimulusJoin& join() const { return join_; }
  // What a reader must know about the joining and the naming so far.
  const std::vector<std::string>& notes() const { return join_.notes; }

  // Each RDM of the inputs from `first_input` on, under a distinct name. Those of an input that
  // differ only along `average_over` are one.
  std::vector<NamedRdm> EachRdm(int first_input, std::span<const std::string> average_over = {});
  // As EachRdm, of all the inputs. Refuses a dimension to average over that none of them has.
  absl::StatusOr<std::vector<NamedRdm>> EachMean(std::span<const std::string> average_over);
  // The people in an input, in natural order. Refuses more than one leading dimension besides
  // those to average over, since sessions or times are not independent people.
  absl::StatusOr<std::vector<NamedRdm>> Participants(int input,
                                                     std::span<const std::string> average_over);

  // NaN is a missing pair. Refuses infinities, and squares that are no dissimilarity matrices.
  absl::Status Read(const NamedRdm& rdm, std::span<double> pairs) const;

 private:
  struct Source {
    const v1::Input& input;
    StimulusAxis axis;
    LeadingDimensions leading;
    ArrayReader reader;
  };

  absl::Status ReadAsStored(const Source& source, int64_t index, std::span<double> pairs) const;
  absl::Status ReadJoined(int input, int64_t index, std::span<double> pairs) const;

  std::vector<Source> sources_;
  StimulusJoin join_;
};

}  // namespace likeness::statistics
