#include "services/statistics/recognition/least_distances.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "common/data/table.h"
#include "common/errors/wording.h"
#include "services/statistics/analyses/choices.h"
#include "services/statistics/joining/rdm_inputs.h"
#include "services/statistics/operations/set_distances.h"

namespace likeness::statistics::recognition {
namespace {

// Some of the studied sets' ids, numbered.
struct Subset {
  explicit Subset(const std::vector<bool>& has = {}) : places(has.size()) {
    for (size_t id = 0; id < has.size(); ++id) {
      places[id] = ids.size();
      if (has[id]) ids.push_back(id);
    }
  }

  std::vector<int> ids, places;
};

class Search {
 public:
  Search(OldNewTrials& test, const StudiedSets& studied, std::vector<Term>& terms, Context& context)
      : test_(test),
        studied_(studied),
        terms_(terms),
        context_(context),
        rows_of_set_(studied.sets.size()) {
    std::vector<bool> is_new(studied.ids.size()), is_old(studied.ids.size());
    for (int row = 0; row < test.trials.size(); ++row) {
      if (test.old[row]) continue;
      is_new[test.StimulusOf(row)] = true;
      rows_of_set_[studied.set_of[test.recording_of[row]]].push_back(row);
    }
    for (const std::vector<int>& set : studied.sets) {
      for (const int id : set) is_old[id] = true;
    }
    news_ = Subset(is_new);
    olds_ = Subset(is_old);
  }

  bool has_pairs() const { return !news_.ids.empty() && !olds_.ids.empty(); }

  absl::Status AddModels() {
    const v1::MemoryRequest& request = test_.request;
    const std::vector<const v1::Input*> given(request.models().pointer_begin(),
                                              request.models().pointer_end());
    for (const v1::Input* input : given) {
      RETURN_IF_ERROR(CheckIds(*input, *input->value().array().dimensions().rbegin()));
    }
    ASSIGN_OR_RETURN(RdmInputs inputs,
                     RdmInputs::Join(given, request.stimuli(), /*common_only=*/true, context_));
    const std::vector<NamedRdm> models = inputs.EachRdm(0);
    test_.notes.insert(test_.notes.end(), inputs.notes().begin(), inputs.notes().end());
    ASSIGN_OR_RETURN(const std::vector<int> places, PlacesIn(inputs.join().ids, *given[0]));
    RETURN_IF_ERROR(MakeRoom(models.size()));
    const int stimuli = inputs.join().size();
    Buffer<double> pairs(PairCount(stimuli)), rectangle(news_.ids.size() * olds_.ids.size());
    for (const NamedRdm& model : models) {
      RETURN_IF_ERROR(inputs.Read(model, pairs));
      double* distance = rectangle.data();
      for (const int a : news_.ids) {
        for (const int b : olds_.ids) {
          const auto [low, high] = std::minmax(places[a], places[b]);
          *distance++ = a == b ? 0 : pairs[PairIndex(low, high, stimuli)];
        }
      }
      RETURN_IF_ERROR(AddTerm(model.name, rectangle));
    }
    return absl::OkStatus();
  }

  absl::Status AddFeatures(const v1::Input& input) {
    const auto& dimensions = input.value().array().dimensions();
    if (dimensions.size() >= 2) RETURN_IF_ERROR(CheckIds(input, dimensions.end()[-2]));
    ASSIGN_OR_RETURN(const FeatureRows rows,
                     FeatureRows::Join(input, "features",
                                       {.stimuli = test_.request.stimuli(), .common_stimuli = true},
                                       context_, test_.notes));
    ASSIGN_OR_RETURN(const std::vector<int> places,
                     PlacesIn(ToVector(rows.rows().labels()), input));
    const LeadingDimensions leading(input.value().array(), 2);
    RETURN_IF_ERROR(MakeRoom(leading.count()));
    std::vector<std::vector<int>> news, olds;
    for (const int id : news_.ids) news.push_back({places[id]});
    for (const int id : olds_.ids) olds.push_back({places[id]});
    context_.BeginStage("Computing distances", leading.count() * rows.units().size());
    for (int64_t index = 0; index < leading.count(); ++index) {
      const RowMeans sides[] = {{rows, index, news}, {rows, index, olds}};
      ASSIGN_OR_RETURN(const Buffer<double> rectangle,
                       MeanDistances(sides, Chosen(kDistances, v1::DISTANCE_COSINE),
                                     /*counts_progress=*/true, context_));
      RETURN_IF_ERROR(AddTerm(
          input.label() + (leading.count() > 1 ? "/" + leading.LabelOf(index) : ""), rectangle));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status MakeRoom(int64_t terms) const {
    RETURN_IF_ERROR(CheckTermCount(terms_.size() + terms, test_, context_));
    return context_.RequireMemory(1.0 * news_.ids.size() * olds_.ids.size() * sizeof(double),
                                  "The distances from new to studied stimuli");
  }

  // Before the join, which cannot say which input lacks a stimulus, or which trial needs it.
  absl::Status CheckIds(const v1::Input& input, const v1::Dimension& dimension) const {
    if (dimension.labels().empty()) return absl::OkStatus();
    return PlacesIn(ToVector(dimension.labels()), input).status();
  }

  // Where `ids` has each stimulus that is needed.
  absl::StatusOr<std::vector<int>> PlacesIn(std::span<const std::string> ids,
                                            const v1::Input& input) const {
    if (ids.empty()) {
      return BadInput(Quoted(input.label()), " has no stimulus ids, so trials cannot be matched ",
                      "with it. State the order of its stimuli with ", Option("stimuli"), ".");
    }
    absl::flat_hash_map<std::string_view, int> known;
    for (const std::string& id : ids) known.emplace(id, known.size());
    std::vector<int> places(studied_.ids.size());
    for (const Subset* subset : {&news_, &olds_}) {
      for (const int id : subset->ids) {
        const auto found = known.find(studied_.ids[id]);
        if (found != known.end()) {
          places[id] = found->second;
          continue;
        }
        return BadInput(studied_.places[id], ": ", Quoted(studied_.ids[id]), " is not in ",
                        Quoted(input.label()), ", which has ", QuotedList(ids, 3), ".",
                        DidYouMean(studied_.ids[id], ids), " Add it, or leave out the recordings ",
                        "that use it with ", Option("where"), ".");
      }
    }
    return places;
  }

  // `rectangle` is [new stimulus, studied stimulus].
  absl::Status AddTerm(std::string name, std::span<const double> rectangle) {
    Term& term = terms_.emplace_back(Term{.name = std::move(name),
                                          .values = std::vector<double>(test_.trials.size(), NAN),
                                          .is_distance = true});
    return context_.ParallelFor(rows_of_set_.size(), [&](int64_t set, int) -> absl::Status {
      std::vector<int> columns;
      for (const int id : studied_.sets[set]) columns.push_back(olds_.places[id]);
      if (columns.empty()) return absl::OkStatus();
      absl::flat_hash_map<int, double> known;
      for (const int row : rows_of_set_[set]) {
        const auto [entry, is_first] = known.try_emplace(test_.StimulusOf(row));
        if (is_first) {
          const double* distances = &rectangle[news_.places[entry->first] * olds_.ids.size()];
          double least = INFINITY;
          bool missing = false;
          for (const int column : columns) {
            least = std::min(least, distances[column]);
            missing |= std::isnan(distances[column]);
          }
          entry->second = missing ? NAN : least;
        }
        term.values[row] = entry->second;
      }
      return absl::OkStatus();
    });
  }

  OldNewTrials& test_;
  const StudiedSets& studied_;
  std::vector<Term>& terms_;
  Context& context_;
  std::vector<std::vector<int>> rows_of_set_;  // The new trials.
  Subset news_, olds_;                         // The stimuli that are so for anybody.
};

}  // namespace

absl::Status AppendLeastDistances(OldNewTrials& test, const StudiedSets& studied,
                                  std::vector<Term>& terms, Context& context) {
  Search search(test, studied, terms, context);
  if (!search.has_pairs())
    return AtField("trials", BadInput("Least distances need both new and studied stimuli."));
  if (!test.request.models().empty()) RETURN_IF_ERROR(search.AddModels());
  for (const v1::Input& features : test.request.features()) {
    RETURN_IF_ERROR(search.AddFeatures(features));
  }
  return absl::OkStatus();
}

}  // namespace likeness::statistics::recognition
