// Finding the axis that a CombineRequest means, and choosing or ordering its places.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "likeness/v1/operations.pb.h"
#include "services/statistics/operations/broadcast.h"

namespace likeness::statistics {

// Over one input's leading axes and the stimuli. All three must outlive it.
class AxisChoice {
 public:
  AxisChoice(const v1::CombineRequest& request, LeadingAxes& input, LeadingAxis& stimuli)
      : request_(request), input_(input), stimuli_(stimuli) {}

  // These change the axes, and return a sentence for the methods.
  absl::StatusOr<std::string> Subset();
  absl::StatusOr<std::string> Reorder();

  // The leading axes, and then the stimuli.
  std::vector<LeadingAxis*> AllAxes();
  // The one of `axes` that has the column. Of several, that which `dimension` names.
  absl::StatusOr<LeadingAxis*> AxisWith(std::string_view column, std::vector<LeadingAxis*> axes,
                                        std::string_view field) const;
  absl::Status NoDimension(std::string_view name, std::string_view field) const;

 private:
  const std::string& owner() const { return input_.input; }
  // The one that `dimension` names, or else the stimuli.
  absl::StatusOr<LeadingAxis*> ChosenAxis();
  // The words, and then the ids of `list`.
  Texts WithList(Texts words) const;

  const v1::CombineRequest& request_;
  LeadingAxes& input_;
  LeadingAxis& stimuli_;
};

// For a dimension in a new order: a profile over layers would follow the imported file's.
void ForgetOrderOfFile(v1::Dimension& dimension);

}  // namespace likeness::statistics
