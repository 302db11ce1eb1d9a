#include "services/statistics/operations/axis_choice.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/data/array.h"
#include "common/data/label_at.h"
#include "common/data/names.h"
#include "common/data/natural_order.h"
#include "common/data/table.h"
#include "common/errors/wording.h"
#include "services/statistics/trials/condition.h"

namespace likeness::statistics {
namespace {

Texts LabelsOf(const v1::Dimension& dimension) {
  Texts labels;
  for (int place = 0; place < dimension.size(); ++place) labels.Add(LabelAt(dimension, place));
  return labels;
}

// The places that the words name, in their order. A word is a label, a pattern, or a list of those
// with commas between.
absl::StatusOr<std::vector<int>> PlacesNamed(const Texts& words, const v1::Dimension& dimension,
                                             std::string_view owner) {
  const Texts labels = LabelsOf(dimension);
  const std::vector<int> exact = PlacesOf(words, labels);
  std::vector<int> places;
  for (int i = 0; i < words.size(); ++i) {
    if (exact[i] >= 0) {
      places.push_back(exact[i]);
      continue;
    }
    for (const std::string_view piece : absl::StrSplit(words[i], ',')) {
      const std::string pattern = StimulusId(absl::StripAsciiWhitespace(piece));
      const size_t before = places.size();
      for (int place = 0; place < labels.size(); ++place) {
        if (labels[place] == pattern || fnmatch(pattern.c_str(), labels[place].c_str(), 0) == 0) {
          places.push_back(place);
        }
      }
      if (places.size() > before) continue;
      return BadInput(Quoted(owner), " has no ", dimension.name(), " ", Quoted(pattern), ".",
                      DidYouMean(pattern, ToVector(labels)), " It has ",
                      QuotedList(ToVector(labels)), ". For another dimension, set ",
                      Option("dimension"), ".");
    }
  }
  return places;
}

// Missing values come last, in either direction.
void SortBy(const v1::Column& column, bool descending, std::vector<int>& places) {
  const auto missing = std::ranges::stable_partition(
      places, [&](int place) { return !CellText(column, place).empty(); });
  std::stable_sort(places.begin(), missing.begin(), [&](int a, int b) {
    if (descending) std::swap(a, b);
    return column.texts().empty() ? column.numbers(a) < column.numbers(b)
                                  : NaturalLess(column.texts(a), column.texts(b));
  });
}

}  // namespace

std::vector<LeadingAxis*> AxisChoice::AllAxes() {
  std::vector<LeadingAxis*> axes;
  for (LeadingAxis& axis : input_.axes) axes.push_back(&axis);
  axes.push_back(&stimuli_);
  return axes;
}

absl::Status AxisChoice::NoDimension(std::string_view name, std::string_view field) const {
  std::vector<std::string> names;
  for (const LeadingAxis& axis : input_.axes) names.push_back(axis.name());
  return AtField(
      field, BadInput(Quoted(owner()), " has no leading dimension ", Quoted(name), ". It has ",
                      names.empty() ? "none" : QuotedList(names), ".", DidYouMean(name, names)));
}

absl::StatusOr<LeadingAxis*> AxisChoice::ChosenAxis() {
  if (request_.dimension().empty()) return &stimuli_;
  for (LeadingAxis* axis : AllAxes()) {
    if (axis->name() == request_.dimension()) return axis;
  }
  return NoDimension(request_.dimension(), "dimension");
}

absl::StatusOr<LeadingAxis*> AxisChoice::AxisWith(std::string_view column,
                                                  std::vector<LeadingAxis*> axes,
                                                  std::string_view field) const {
  std::vector<std::string> columns;
  for (const LeadingAxis* axis : axes) {
    columns.push_back(axis->name());
    for (const v1::Column& each : axis->dimension.attributes()) columns.push_back(each.name());
  }
  std::erase_if(axes, [&](LeadingAxis* axis) { return !HasColumn(axis->dimension, column); });
  if (axes.empty()) {
    return AtField(field, BadInput(Quoted(owner()), " has no attribute ", Quoted(column), ".",
                                   DidYouMean(column, columns), " It has ",
                                   columns.empty() ? "none" : QuotedList(columns, 30),
                                   ". Others can come from ", Option("stimuli"), " or ",
                                   Option("participants"), "."));
  }
  const auto named = std::ranges::find(axes, request_.dimension(), &LeadingAxis::name);
  if (named != axes.end()) return *named;
  if (axes.size() == 1) return axes[0];
  return AtField(
      field, BadInput("Both ", Quoted(axes[0]->name()), " and ", Quoted(axes[1]->name()), " have ",
                      Quoted(column), ". Choose one with ", Option("dimension"), "."));
}

Texts AxisChoice::WithList(Texts words) const {
  words.MergeFrom(request_.list().value().stimulus_set().ids());
  return words;
}

absl::StatusOr<std::string> AxisChoice::Subset() {
  const Texts keep = WithList(request_.keep());
  if (keep.empty() && request_.drop().empty() && request_.where().empty()) {
    return BadInput("Say what to keep, with ", Option("keep"), ", ", Option("drop"), ", ",
                    Option("list"), " or ", Option("where"), ".");
  }
  ASSIGN_OR_RETURN(const LeadingAxis* chosen, ChosenAxis());
  std::vector<std::string> parts;
  for (LeadingAxis* axis : AllAxes()) {
    std::vector<bool> kept(axis->offsets.size(), axis != chosen || keep.empty());
    for (const bool keeps : {true, false}) {
      if (axis != chosen) continue;
      ASSIGN_OR_RETURN(const std::vector<int> places,
                       PlacesNamed(keeps ? keep : request_.drop(), axis->dimension, owner()));
      for (const int place : places) kept[place] = keeps;
    }
    for (const std::string& text : request_.where()) {
      const absl::StatusOr<Condition> condition = Condition::Parse(text);
      RETURN_IF_ERROR(AtField("where", condition.status()));
      ASSIGN_OR_RETURN(const LeadingAxis* tested, AxisWith(condition->column, AllAxes(), "where"));
      if (tested != axis) continue;
      RETURN_IF_ERROR(AtField("where", KeepMeeting(axis->dimension, text, owner(), kept)));
    }
    const std::vector<int> places = KeptPlaces(kept);
    const std::string share =
        absl::StrCat(places.size(), " of the ", kept.size(), " ",
                     axis == &stimuli_ ? "stimuli" : "along " + Quoted(axis->name()));
    if (places.size() < (axis == &stimuli_ ? 2 : 1)) {
      return BadInput("That would leave ", share,
                      ", which is too few for an RDM. Check --keep, --drop, --where and --list.");
    }
    if (places.size() < kept.size()) parts.push_back(share);
    axis->Select(places);
  }
  return absl::StrCat("Of ", Quoted(owner()), ", ",
                      parts.empty() ? "all" : absl::StrJoin(parts, " and "), " were kept",
                      request_.where().empty() ? "" : " (", absl::StrJoin(request_.where(), "; "),
                      request_.where().empty() ? "." : ").");
}

absl::StatusOr<std::string> AxisChoice::Reorder() {
  const Texts order = WithList(request_.order());
  if (order.empty() == request_.sort_by().empty() || (request_.descending() && !order.empty())) {
    return BadInput("Give either the new order, with ", Option("order"), " or ", Option("list"),
                    ", or ", Option("sort_by"), ", which alone may be descending.");
  }
  ASSIGN_OR_RETURN(LeadingAxis * axis, ChosenAxis());
  if (order.empty() && request_.dimension().empty()) {
    ASSIGN_OR_RETURN(axis, AxisWith(request_.sort_by(0), AllAxes(), "sort_by"));
  }
  std::vector<int> places = NaturalPlaces(axis->dimension);
  for (int i = request_.sort_by_size() - 1; i >= 0; --i) {
    ASSIGN_OR_RETURN(const v1::Column column,
                     ColumnOf(axis->dimension, request_.sort_by(i), owner(), "sort_by"));
    SortBy(column, request_.descending(), places);
  }
  if (!order.empty()) {
    ASSIGN_OR_RETURN(places, PlacesNamed(order, axis->dimension, owner()));
    std::vector<int> uses(axis->offsets.size());
    for (const int place : places) ++uses[place];
    for (size_t place = 0; place < uses.size(); ++place) {
      if (uses[place] == 1) continue;
      return BadInput("The order ", uses[place] == 0 ? "lacks " : "repeats ",
                      Quoted(LabelAt(axis->dimension, place)),
                      ". Name each once. To leave some out, take a subset first.");
    }
  }
  axis->Select(places);
  if (axis != &stimuli_) ForgetOrderOfFile(axis->dimension);
  return absl::StrCat("Each ", axis->name(), " of ", Quoted(owner()), " was put in ",
                      order.empty() ? "the order of its " + QuotedList(ToVector(request_.sort_by()))
                                    : "a given order",
                      ".");
}

void ForgetOrderOfFile(v1::Dimension& dimension) {
  Columns& attributes = *dimension.mutable_attributes();
  const auto numbers = std::ranges::find(attributes, kRowNumber, &v1::Column::name);
  if (numbers != attributes.end()) attributes.erase(numbers);
}

}  // namespace likeness::statistics
