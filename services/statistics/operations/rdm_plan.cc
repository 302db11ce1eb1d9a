#include "services/statistics/operations/rdm_plan.h"

#include <algorithm>
#include <optional>

#include "common/data/array.h"
#include "common/data/columns.h"
#include "common/data/label_at.h"
#include "common/data/table.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "services/statistics/operations/axis_choice.h"

namespace likeness::statistics {
namespace {

using Terms = std::vector<RdmPlan::Term>;

constexpr int64_t kMostTerms = 1'000'000;

class Planner {
 public:
  Planner(const v1::CombineRequest& request, std::vector<LeadingAxes> inputs, v1::Dimension stimuli,
          Notes& notes)
      : request_(request), inputs_(std::move(inputs)), notes_(notes) {
    for (int64_t place = 0; place < stimuli.size(); ++place) stimuli_.offsets.push_back(place);
    stimuli_.dimension = std::move(stimuli);
    for (int input = 0; input < std::ssize(inputs_); ++input) bases_[0].push_back({input, 0});
  }

  absl::StatusOr<RdmPlan> Run() && {
    if (request_.has_participants()) RETURN_IF_ERROR(AtField("participants", AttachParticipants()));
    const v1::RdmOperation operation = request_.operation();
    if (operation == v1::RDM_OPERATION_SUBSET) {
      ASSIGN_OR_RETURN(plan_.methods, choice_.Subset());
    }
    if (operation == v1::RDM_OPERATION_REORDER) {
      ASSIGN_OR_RETURN(plan_.methods, choice_.Reorder());
    }
    if (operation == v1::RDM_OPERATION_STACK) RETURN_IF_ERROR(Stack());
    if (operation == v1::RDM_OPERATION_MEAN) RETURN_IF_ERROR(Mean());
    RETURN_IF_ERROR(ListTerms());
    plan_.stimuli = std::move(stimuli_.dimension);
    plan_.places.assign(stimuli_.offsets.begin(), stimuli_.offsets.end());
    return std::move(plan_);
  }

 private:
  const std::string& owner() const { return inputs_[0].input; }

  absl::Status AttachParticipants() {
    bool attached = false;
    for (LeadingAxes& input : inputs_) {
      for (LeadingAxis& axis : input.axes) {
        if (input.axes.size() > 1 && axis.name() != kParticipantDimension) continue;
        RETURN_IF_ERROR(AttachTable(request_.participants(), input.input, axis.dimension, notes_));
        attached = true;
      }
    }
    return attached ? absl::OkStatus() : choice_.NoDimension(kParticipantDimension, "participants");
  }

  // Removes an input's axis, if it has it. A new dimension will stand where it stood.
  std::optional<LeadingAxis> Take(int input, const std::string& name) {
    std::vector<LeadingAxis>& axes = inputs_[input].axes;
    const auto found = std::ranges::find(axes, name, &LeadingAxis::name);
    if (found == axes.end()) return std::nullopt;
    outer_place_ = found - axes.begin();
    LeadingAxis taken = std::move(*found);
    axes.erase(found);
    return taken;
  }

  absl::Status Stack() {
    const std::string name = request_.dimension().empty() ? "rdm" : request_.dimension();
    outer_ = MakeDimension(name, 0);
    bases_.clear();
    std::vector<std::string> labels;
    for (int input = 0; input < std::ssize(inputs_); ++input) {
      const std::string& label = labels.emplace_back(inputs_[input].input);
      const std::optional<LeadingAxis> own = Take(input, name);
      LeadingAxis axis = own.value_or(LeadingAxis{MakeDimension(name, 1, {&label, 1}), {0}});
      const bool prefixed = own && (request_.prefix_labels() || axis.dimension.labels().empty());
      v1::Column source;
      source.set_name("source");
      source.set_description("The input that it came from");
      for (int place = 0; place < axis.dimension.size(); ++place) {
        outer_->add_labels((prefixed ? label + "/" : "") + LabelAt(axis.dimension, place));
        bases_.push_back({{input, axis.offsets[place]}});
        source.add_texts(label);
      }
      ForgetOrderOfFile(axis.dimension);
      Columns& attributes = *axis.dimension.mutable_attributes();
      if (!FindColumn(attributes, source.name())) *attributes.Add() = std::move(source);
      AppendRows(*outer_->mutable_attributes(), outer_->size(), attributes, axis.dimension.size());
      outer_->set_size(outer_->labels_size());
    }
    const std::vector<int> first = PlacesOf(outer_->labels(), outer_->labels());
    for (int place = 0; place < std::ssize(first); ++place) {
      if (first[place] == place) continue;
      return BadInput("Two inputs would both give ", Quoted(outer_->labels(place)), " along ",
                      Quoted(name), ". Give the inputs distinct labels and, if those of that name ",
                      "are different ones, set ", Option("prefix_labels"), ".");
    }
    plan_.methods =
        absl::StrCat("The RDMs of ", QuotedList(labels), " were stacked along ", Quoted(name), ".");
    return absl::OkStatus();
  }

  // Each of the terms becomes one for each of the axis's places.
  static Terms Along(const Terms& terms, int input, const LeadingAxis& axis,
                     std::span<const int> places) {
    Terms spread;
    for (const RdmPlan::Term& term : terms) {
      if (term.input != input) {
        spread.push_back(term);
        continue;
      }
      for (const int place : places) spread.push_back({input, term.index + axis.offsets[place]});
    }
    return spread;
  }

  absl::StatusOr<std::vector<std::string>> AveragedDimensions() const {
    std::vector<std::string> names = ToVector(request_.average_over());
    if (!names.empty() || inputs_.size() > 1 || !request_.group_by().empty()) return names;
    for (const LeadingAxis& axis : inputs_[0].axes) {
      if (axis.offsets.size() > 1 || inputs_[0].axes.size() == 1) names.push_back(axis.name());
    }
    if (names.size() <= 1) return names;
    return BadInput(Quoted(owner()), " has RDMs along ", QuotedList(names),
                    ". Name those to average over with ", Option("average_over"), ".");
  }

  absl::Status Mean() {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, AveragedDimensions());
    for (const std::string& name : names) {
      bool found = false;
      for (int input = 0; input < std::ssize(inputs_); ++input) {
        const std::optional<LeadingAxis> axis = Take(input, name);
        if (axis) bases_[0] = Along(bases_[0], input, *axis, NaturalPlaces(axis->dimension));
        found |= axis.has_value();
      }
      if (!found) return choice_.NoDimension(name, "average_over");
    }
    std::vector<std::string> labels;
    for (const LeadingAxes& input : inputs_) labels.push_back(input.input);
    plan_.methods = absl::StrCat("The RDMs of ", QuotedList(labels), " were averaged",
                                 names.empty() ? "" : " over " + QuotedList(names));
    if (!request_.group_by().empty()) RETURN_IF_ERROR(SplitIntoGroups());
    const auto [fewest, most] = std::ranges::minmax(bases_, {}, &Terms::size);
    absl::StrAppend(&plan_.methods, " (",
                    fewest.size() < most.size() ? absl::StrCat(fewest.size(), " to ") : "",
                    Counted(most.size(), "RDM"), " in a mean), each pair over those that had it.");
    return absl::OkStatus();
  }

  absl::Status SplitIntoGroups() {
    if (inputs_.size() > 1) {
      return AtField("group_by",
                     BadInput("A mean within groups takes one input. Stack them first."));
    }
    std::vector<LeadingAxis*> axes = choice_.AllAxes();
    axes.pop_back();
    ASSIGN_OR_RETURN(const LeadingAxis* found,
                     choice_.AxisWith(request_.group_by(), axes, "group_by"));
    const std::optional<LeadingAxis> axis = Take(0, std::string(found->name()));
    ASSIGN_OR_RETURN(Groups groups,
                     GroupBy(axis->dimension, request_.group_by(), owner(), "group_by"));
    const Terms pooled = std::exchange(bases_, {})[0];
    for (const std::vector<int>& members : groups.members) {
      bases_.push_back(Along(pooled, 0, *axis, members));
    }
    outer_ = std::move(groups.dimension);
    absl::StrAppend(&plan_.methods, " within each ", Quoted(outer_->name()));
    return absl::OkStatus();
  }

  absl::Status ListTerms() {
    const std::string remedy = absl::StrCat(
        "Correct the labels, or set ", Option("common_labels"), " to use those that all have.",
        request_.operation() == v1::RDM_OPERATION_STACK
            ? " To put them end to end, name that dimension in " + Option("dimension") + "."
        : request_.operation() == v1::RDM_OPERATION_MEAN
            ? " To pool them, name that dimension in " + Option("average_over") + "."
            : "");
    ASSIGN_OR_RETURN(
        const Broadcast rest,
        Broadcast::Join(inputs_, {request_.by_position(), request_.common_labels(), remedy},
                        notes_));
    int64_t terms = 0;
    for (const Terms& base : bases_) terms += base.size() * rest.count();
    if (terms > kMostTerms) {
      return BadInput("That would read ", Counted(terms, "RDM"), ", and the most is ",
                      Counted(kMostTerms, "RDM"), ". Split the request.");
    }
    plan_.leading = rest.dimensions();
    const size_t place = std::min(outer_place_, plan_.leading.size());
    int64_t inner = 1;
    for (size_t d = place; d < plan_.leading.size(); ++d) inner *= plan_.leading[d].size();
    if (outer_) plan_.leading.insert(plan_.leading.begin() + place, *outer_);
    for (int64_t first = 0; first < rest.count(); first += inner) {
      for (const Terms& base : bases_) {
        for (int64_t index = first; index < first + inner; ++index) {
          for (RdmPlan::Term& term : plan_.terms.emplace_back(base)) {
            term.index += rest.IndexIn(term.input, index);
          }
        }
      }
    }
    return absl::OkStatus();
  }

  const v1::CombineRequest& request_;
  std::vector<LeadingAxes> inputs_;  // What is left of them is broadcast.
  Notes& notes_;
  LeadingAxis stimuli_;
  AxisChoice choice_{request_, inputs_[0], stimuli_};
  // The dimension that a stack or a mean within groups makes, and its place among the others.
  std::optional<v1::Dimension> outer_;
  size_t outer_place_ = 0;
  // For each index of that dimension, or just once: the terms at the first index of the others.
  std::vector<Terms> bases_{1};
  RdmPlan plan_;
};

}  // namespace

absl::StatusOr<RdmPlan> RdmPlan::For(const v1::CombineRequest& request,
                                     std::vector<LeadingAxes> inputs, v1::Dimension stimuli,
                                     Notes& notes) {
  return Planner(request, std::move(inputs), std::move(stimuli), notes).Run();
}

}  // namespace likeness::statistics
