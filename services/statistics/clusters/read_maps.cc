#include "services/statistics/clusters/read_maps.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/data/array.h"
#include "common/data/label_at.h"
#include "common/data/natural_order.h"
#include "common/data/table.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "services/statistics/clusters/map_view.h"
#include "services/statistics/clusters/standard_map.h"

namespace likeness::statistics {
namespace {

using Inputs = google::protobuf::RepeatedPtrField<v1::Input>;

// The maps on one side of a test.
struct Side {
  struct Place {
    int view, index;
  };

  std::string title;
  std::vector<MapView> views;
  std::map<std::string, Place, bool (*)(std::string_view, std::string_view)> places{NaturalLess};
  bool by_position = false;  // Its participants have no labels, and are numbered from 1.
};

absl::StatusOr<Side> SideOf(const Inputs& inputs, const v1::ClusterTestRequest& request,
                            Context& context) {
  Side side = {Quoted(inputs[0].label()) + (inputs.size() > 1 ? " and the others" : "")};
  for (const v1::Input& input : inputs) {
    RETURN_IF_ERROR(context.RequireMemory(
        2.0 * sizeof(double) * ElementCount(input.value().array()), Quoted(input.label())));
    absl::StatusOr<MapView> view = MapView::Of(input, request);
    RETURN_IF_ERROR(Within(input.label(), view.status()));
    const v1::Dimension& people = view->participants.dimension;
    side.by_position = people.labels().empty() && inputs.size() == 1;
    const bool ambiguous = people.labels().empty() && inputs.size() > 1;
    for (int index = 0; index < people.size(); ++index) {
      const std::string id = (ambiguous ? input.label() + "/" : "") + LabelAt(people, index);
      if (!side.places.emplace(id, Side::Place{static_cast<int>(side.views.size()), index})
               .second) {
        return BadInput("The participant ", Quoted(id), " occurs again in ", Quoted(input.label()),
                        ". To compare two sets of maps, give the second with --against.");
      }
    }
    side.views.push_back(*std::move(view));
  }
  return side;
}

absl::Status Align(Side& side, const MapView& with, bool lone_labels_may_differ) {
  RETURN_IF_ERROR(
      Within(side.views[0].input->label(), side.views[0].AlignWith(with, lone_labels_may_differ)));
  for (MapView& view : std::span(side.views).subspan(1)) {
    RETURN_IF_ERROR(Within(view.input->label(), view.AlignWith(side.views[0], false)));
  }
  return absl::OkStatus();
}

// Makes two sides of the two levels of a dimension.
absl::Status Split(const v1::ClusterTestRequest& request, std::vector<Side>& sides) {
  ASSIGN_OR_RETURN(const ViewAxis* axis, sides[0].views[0].Leading(request.within()));
  std::vector<std::string> levels = ToVector(request.levels());
  if (levels.empty() && axis->dimension.size() == 2) {
    levels = {LabelAt(axis->dimension, 0), LabelAt(axis->dimension, 1)};
  }
  if (levels.size() != 2 || levels[0] == levels[1]) {
    return BadInput("The dimension ", Quoted(request.within()), " has ",
                    Counted(axis->dimension.size(), "level"),
                    ". Name two different ones, each with --level.");
  }
  sides.push_back(sides[0]);
  for (const int which : {0, 1}) {
    sides[which].title = Quoted(levels[which]);
    for (MapView& view : sides[which].views) {
      RETURN_IF_ERROR(Within(view.input->label(), view.Fix(request.within(), levels[which])));
    }
  }
  return absl::OkStatus();
}

// Leaves on each side the participants whom the other has too.
absl::Status Pair(const v1::ClusterTestRequest& request, std::vector<Side>& sides,
                  std::vector<std::string>& notes) {
  if (sides[0].by_position || sides[1].by_position) {
    if (sides[0].by_position != sides[1].by_position) {
      return BadInput("The participants of ", sides[sides[1].by_position].title,
                      " have no labels, so they cannot be paired with those of ",
                      sides[sides[0].by_position].title, ".");
    }
    if (sides[0].places.size() != sides[1].places.size()) {
      return BadInput(sides[0].title, " has ", sides[0].places.size(), " participants and ",
                      sides[1].title, " has ", sides[1].places.size(),
                      ", with no labels by which to pair them.");
    }
    notes.push_back("The participants have no labels, and were paired by position.");
  }
  for (const int which : {0, 1}) {
    std::vector<std::string> unpaired;
    std::erase_if(sides[which].places, [&](const auto& entry) {
      if (sides[1 - which].places.contains(entry.first)) return false;
      unpaired.push_back(entry.first);
      return true;
    });
    if (unpaired.empty()) continue;
    const std::string fact = absl::StrCat("Of the participants in ", sides[which].title, ", ",
                                          sides[1 - which].title, " lacks ", QuotedList(unpaired));
    if (sides[which].places.empty()) {
      return BadInput(fact, ". Give each participant one label on both sides, as in s01=FILE.");
    }
    if (!request.common_participants()) {
      return BadInput(fact, ". To test those whom both have, add --common-participants.");
    }
    notes.push_back(fact + ", who are left out.");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Side>> SidesOf(const v1::ClusterTestRequest& request, Context& context,
                                          std::vector<std::string>& notes) {
  if (!request.against().empty() && !request.within().empty()) {
    return BadInput("A paired test takes --against or --within, and not both.");
  }
  if (request.within().empty() && !request.levels().empty()) {
    return BadInput("--level needs --within, the dimension that has those levels.");
  }
  std::vector<Side> sides;
  ASSIGN_OR_RETURN(sides.emplace_back(), SideOf(request.maps(), request, context));
  if (!request.within().empty()) RETURN_IF_ERROR(AtField("within", Split(request, sides)));
  if (!request.against().empty()) {
    ASSIGN_OR_RETURN(sides.emplace_back(), SideOf(request.against(), request, context));
    RETURN_IF_ERROR(AtField("against", Pair(request, sides, notes)));
  }
  const MapView first = sides[0].views[0];
  for (Side& side : sides) RETURN_IF_ERROR(Align(side, first, /*lone_labels_may_differ=*/true));
  return sides;
}

// Calls combine(value in `values`, the side's value) for each, reading one input at a time.
template <typename Combine>
absl::Status Gather(const Side& side, std::span<double> values, Context& context, Combine combine) {
  for (size_t v = 0; v < side.views.size(); ++v) {
    const MapView& view = side.views[v];
    ASSIGN_OR_RETURN(const std::vector<double> elements,
                     ReadArray<double>(view.input->value().array(), context));
    int64_t who = 0;
    for (const auto& [id, place] : side.places) {
      double* next = &values[values.size() / side.places.size() * who++];
      if (place.view != v) continue;
      view.Walk(place.index, [&](int64_t offset) { combine(*next++, elements[offset]); });
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadMaps(const v1::ClusterTestRequest& request, Context& context, RequestedMaps& out) {
  ASSIGN_OR_RETURN(const std::vector<Side> sides, SidesOf(request, context, out.notes));
  ParticipantMaps& maps = out.maps;
  maps.participants = MakeDimension(kParticipantDimension, std::ssize(sides[0].places));
  for (const auto& [id, place] : sides[0].places) maps.participants.add_labels(id);
  int64_t size = maps.participants.size(), largest_input = 0;
  for (size_t d = 0; d < sides[0].views[0].axes.size(); ++d) {
    v1::Dimension& dimension = maps.dimensions.emplace_back(sides[0].views[0].axes[d].dimension);
    size *= dimension.size();
    const std::string other = LabelAt(sides.back().views[0].axes[d].dimension, 0);
    if (dimension.size() == 1 && LabelAt(dimension, 0) != other) {
      const std::string label = absl::StrCat(LabelAt(dimension, 0), " minus ", other);
      dimension = MakeDimension(dimension.name(), 1, {&label, 1});
    }
  }
  maps.axes = sides[0].views[0].map_axes;
  RETURN_IF_ERROR(AtField("maps", CheckPointCount(maps)));
  for (const Side& side : sides) {
    for (const MapView& view : side.views) {
      const v1::Array& array = view.input->value().array();
      maps.single_precision |= ElementBytes(array) == sizeof(float);
      largest_input = std::max(largest_input, ElementCount(array));
    }
  }
  RETURN_IF_ERROR(context.RequireMemory(1.0 * sizeof(double) * (size + largest_input), "The maps"));
  out.values.resize(size);
  maps.values = out.values;
  RETURN_IF_ERROR(
      Gather(sides[0], out.values, context, [](double& to, double from) { to = from; }));
  if (sides.size() == 1) return absl::OkStatus();
  out.difference = absl::StrCat(sides[0].title, " minus ", sides[1].title);
  const double rounding = RoundingOf(maps.single_precision);
  std::vector<double> floors(maps.count());
  for (int64_t map = 0; map < std::ssize(floors); ++map) floors[map] = RoundingFloor(maps, map);
  const int64_t points = maps.points();
  return Gather(sides[1], out.values, context, [&](double& first, double second) {
    if (std::isinf(first) || std::isinf(second)) {
      first = INFINITY;  // Which the test refuses, where their difference might be NaN.
    } else {
      const double floor = floors[(&first - out.values.data()) / points % floors.size()];
      first = std::abs(first - second) <= std::max(rounding * std::abs(first), floor)
                  ? 0
                  : first - second;
    }
  });
}

}  // namespace likeness::statistics
