#include "common/data/stimulus_join.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>
#include <unordered_map>

#include "common/data/array.h"
#include "common/data/names.h"
#include "common/data/natural_order.h"
#include "common/data/shared_folder.h"
#include "common/data/table.h"
#include "common/errors/wording.h"

namespace likeness {
namespace {

using Places = std::unordered_map<std::string_view, int>;

absl::Status LendIds(const StimulusAxis& lender, StimulusAxis& axis) {
  if (!axis.ids.empty()) return absl::OkStatus();
  if (axis.size != lender.size) {
    return BadInput(Quoted(axis.input), " has ", axis.size, " stimuli without ids, but ",
                    Quoted(lender.input), " lists ", lender.size,
                    ". Give stimuli that list its rows, in order.");
  }
  RETURN_IF_ERROR(Within(Quoted(axis.input), CheckRowNumbers(*axis.dimension, lender.ids)));
  RETURN_IF_ERROR(Within(Quoted(axis.input), CheckStatedOrder(*axis.dimension, lender.ids)));
  axis.ids = lender.ids;
  return absl::OkStatus();
}

absl::StatusOr<StimulusJoin> JoinByPosition(std::span<const StimulusAxis> axes) {
  for (const StimulusAxis& axis : axes) {
    if (axis.size == axes[0].size) continue;
    return BadInput(Quoted(axes[0].input), " has ", axes[0].size, " stimuli and ",
                    Quoted(axis.input), " has ", axis.size,
                    ". Without ids, inputs must be of one size.");
  }
  std::vector<int> in_order(axes[0].size);
  std::iota(in_order.begin(), in_order.end(), 0);
  StimulusJoin join{.places = std::vector(axes.size(), in_order)};
  if (axes.size() > 1) {
    join.notes.push_back(
        "No input has stimulus ids, so they were joined by position. The result holds only if "
        "all list the stimuli in the same order.");
  }
  return join;
}

// Such as ` Only "a" has "x" and "y".`, or nothing.
std::string OnlyIn(const StimulusAxis& axis, const Places& other) {
  std::vector<std::string> ids;
  std::ranges::copy_if(axis.ids, std::back_inserter(ids),
                       [&](const std::string& id) { return !other.contains(id); });
  std::ranges::sort(ids, NaturalLess);
  return ids.empty() ? ""
                     : absl::StrCat(" Only ", Quoted(axis.input), " has ", QuotedList(ids), ".");
}

// Takes a folder off the ids that are another axis's behind it, and returns the notes. Two
// folders, such as "faces/" and "houses/", both stay.
std::vector<std::string> DropSharedFolder(std::span<StimulusAxis> axes) {
  const StimulusAxis& bare = *std::ranges::min_element(axes, {}, [](const StimulusAxis& axis) {
    auto least = std::numeric_limits<std::ptrdiff_t>::max();
    for (const std::string& id : axis.ids) least = std::min(least, std::ranges::count(id, '/'));
    return least;
  });
  std::vector<std::pair<StimulusAxis*, std::vector<std::string>>> shortened;
  std::set<std::string> folders;
  std::vector<std::string> notes;
  for (StimulusAxis& axis : axes) {
    if (axis.ids == bare.ids) continue;
    std::vector<std::string> ids = axis.ids;
    const std::string folder = DropFolderBeforeIds(ids, bare.ids);
    if (folder.empty()) continue;
    folders.insert(folder);
    shortened.emplace_back(&axis, std::move(ids));
    notes.push_back(DroppedFolderNote("The ids of " + Quoted(axis.input), bare.input, folder));
  }
  if (folders.size() > 1) return {};
  for (auto& [axis, ids] : shortened) axis->ids = std::move(ids);
  return notes;
}

absl::StatusOr<StimulusJoin> JoinById(std::span<StimulusAxis> axes, bool common_only) {
  std::vector<std::string> notes = DropSharedFolder(axes);
  std::vector<Places> places(axes.size());
  std::set<std::string_view, decltype(&NaturalLess)> all(NaturalLess);
  for (size_t i = 0; i < axes.size(); ++i) {
    for (const std::string& id : axes[i].ids) {
      places[i].emplace(id, places[i].size());
      if (i == 0 || !places[0].contains(id)) all.insert(id);
    }
    if (common_only || (all.size() == places[0].size() && all.size() == places[i].size())) continue;
    std::string remedy = FolderRemedy(axes[0].ids, axes[i].ids);
    if (remedy.empty()) remedy = FolderRemedy(axes[i].ids, axes[0].ids);
    if (remedy.empty()) {
      remedy =
          " Correct the ids, or set common_stimuli (--common-stimuli) to use those that all inputs "
          "have.";
    }
    return BadInput("The stimulus ids of ", Quoted(axes[0].input), " and ", Quoted(axes[i].input),
                    " differ.", OnlyIn(axes[0], places[i]), OnlyIn(axes[i], places[0]), remedy);
  }
  StimulusJoin join{.places = std::vector<std::vector<int>>(axes.size()),
                    .notes = std::move(notes)};
  std::vector<std::string> left_out;
  for (const std::string_view id : all) {
    const bool common =
        std::ranges::all_of(places, [&](const Places& p) { return p.contains(id); });
    (common ? join.ids : left_out).emplace_back(id);
    for (size_t i = 0; common && i < axes.size(); ++i) join.places[i].push_back(places[i].at(id));
  }
  if (!left_out.empty()) {
    join.notes.push_back(absl::StrCat(
        "Only the ", join.ids.size(), " of ", all.size(),
        " stimuli that all inputs have were used. Left out: ", QuotedList(left_out, 50), "."));
  }
  return join;
}

// A wrong order gives wrong numbers and no error, so the reader is told which was used.
std::string StatedOrderNote(std::span<const std::string> inputs, const StimulusAxis& stimuli) {
  std::string note = absl::StrCat("There are no stimulus ids in ", QuotedList(inputs, 50),
                                  "; the rows were taken to be in the order of ",
                                  Quoted(stimuli.input), " (", QuotedList(stimuli.ids, 3), ").");
  const auto step_back = std::ranges::is_sorted_until(stimuli.ids);
  if (step_back != stimuli.ids.end() && std::ranges::is_sorted(stimuli.ids, NaturalLess)) {
    absl::StrAppend(&note, " That has ", Quoted(*(step_back - 1)), " before ", Quoted(*step_back),
                    ", unlike Python's sorted() or MATLAB's dir. If those gave the order, state it "
                    "in a file of ids.");
  }
  return note;
}

}  // namespace

absl::Status CheckStatedOrder(const v1::Dimension& dimension, std::span<const std::string> ids) {
  for (const v1::Column& column : dimension.attributes()) {
    std::vector<std::string> named;
    for (const std::string& text : column.texts()) named.push_back(StimulusId(text));
    if (std::ranges::equal(named, ids) ||
        std::multiset(named.begin(), named.end()) != std::multiset(ids.begin(), ids.end()))
      continue;
    return BadInput("It has no ids, but its attribute ", Quoted(column.name()),
                    " names the stimuli in another order than the stated one. Make that its ids.");
  }
  return absl::OkStatus();
}

std::string FolderRemedy(std::span<const std::string> paths, std::span<const std::string> ids) {
  const std::set<std::string_view> known(ids.begin(), ids.end());
  if (paths.empty() || std::ranges::any_of(paths, [&](auto& id) { return known.contains(id); }))
    return "";
  const std::string_view path = paths[0];
  for (size_t end = path.find('/'); end != path.npos; end = path.find('/', end + 1)) {
    const std::string_view folder = path.substr(0, end + 1), id = path.substr(end + 1);
    if (!known.contains(id)) continue;
    return absl::StrCat(" An image's id is its path within the folder that you give. If ",
                        Quoted(path), " is ", Quoted(id), ", give the folder that holds ",
                        Quoted(folder), " as the images, or remove that from the names.");
  }
  return "";
}

std::string StimulusJoin::NameOf(int stimulus) const {
  return ids.empty() ? absl::StrCat("stimulus ", stimulus + 1) : Quoted(ids[stimulus]);
}

absl::StatusOr<StimulusJoin> JoinStimuli(std::vector<StimulusAxis> axes, const v1::Input& stimuli,
                                         bool common_only, bool for_rdm) {
  constexpr int64_t kMostJoined = 10'000'000;
  for (const StimulusAxis& axis : axes) {
    if (axis.size <= kMostJoined) continue;
    return BadInput(Quoted(axis.input), " has ", axis.size, " stimuli or rows, and may have ",
                    kMostJoined, ". Check the order of its axes.");
  }
  std::vector<std::string> ordered_by_stimuli;
  if (stimuli.has_value()) {
    for (const StimulusAxis& axis : axes) {
      if (axis.ids.empty()) ordered_by_stimuli.push_back(axis.input);
    }
    const auto& ids = stimuli.value().stimulus_set().ids();
    axes.push_back({stimuli.label(), ids.size(), ToVector(ids)});
    for (StimulusAxis& axis : axes) RETURN_IF_ERROR(AtField("stimuli", LendIds(axes.back(), axis)));
  }
  const auto has_ids = [](const StimulusAxis& axis) { return !axis.ids.empty(); };
  const auto with = std::ranges::find_if(axes, has_ids);
  const auto without = std::ranges::find_if_not(axes, has_ids);
  if (with != axes.end() && without != axes.end()) {
    return BadInput(Quoted(with->input), " has stimulus ids and ", Quoted(without->input),
                    " has none, so they cannot be matched. State the order of its stimuli with "
                    "stimuli (--stimuli), a folder or a list of ids.");
  }
  ASSIGN_OR_RETURN(StimulusJoin join,
                   with == axes.end() ? JoinByPosition(axes) : JoinById(axes, common_only));
  if (!ordered_by_stimuli.empty())
    join.notes.push_back(StatedOrderNote(ordered_by_stimuli, axes.back()));
  if (join.size() < (for_rdm ? 2 : 1)) {
    std::vector<std::string> inputs;
    for (const StimulusAxis& axis : axes) inputs.push_back(axis.input);
    return BadInput("An RDM needs at least 2 stimuli, and ", QuotedList(inputs),
                    axes.size() > 1 ? " share " : " has ", join.size(), ".");
  }
  return join;
}

}  // namespace likeness
