#include <algorithm>
#include <cmath>

#include "common/api/commands.h"
#include "common/data/array.h"
#include "common/data/names.h"
#include "common/data/stimulus_join.h"
#include "common/data/table.h"
#include "common/data/table_builder.h"
#include "common/errors/wording.h"
#include "services/statistics/analyses/analyses.h"
#include "services/statistics/analyses/phrases.h"
#include "services/statistics/distances/attribute_distances.h"
#include "services/statistics/joining/attributes.h"
#include "services/statistics/operations/altered_rdms.h"
#include "services/statistics/operations/reduction.h"
#include "services/statistics/operations/set_distances.h"

namespace likeness::statistics {
namespace {

// Category 3 is no farther from category 1 than category 2 is.
bool HoldsCodes(const v1::Column& column) {
  const auto is_code = [](double number) { return !(std::abs(number - std::round(number)) > 0); };
  return HasWord(column.name(), "category class condition identity id label code type") &&
         !HasWord(column.name(), "size count number n level rank rating score") &&
         std::ranges::all_of(column.numbers(), is_code);
}

// `how` follows "The dissimilarity of each pair of stimuli was".
v1::Result RdmResult(v1::Array rdms, int stimuli, const Notes& notes, std::string_view how) {
  v1::Result result;
  result.set_methods(absl::StrCat("The dissimilarity of each pair of the ",
                                  Counted(stimuli, "stimulus", "stimuli"), " was ", how, "."));
  result.mutable_notes()->Add(notes.begin(), notes.end());
  v1::Output& output = *result.add_outputs();
  output.set_title("Representational dissimilarities");
  *output.mutable_data()->mutable_array() = std::move(rdms);
  output.mutable_figure()->mutable_heat_maps()->set_caption(result.methods());
  return result;
}

absl::StatusOr<v1::Result> FromAttribute(const v1::ComputeRdmRequest& request, Context& context) {
  if (!request.group_by().empty() || !request.where().empty() || request.has_observations()) {
    return BadInput("group_by, where and observations go with features. For an attribute's RDM, ",
                    "use combine with block-average or subset.");
  }
  if (!request.fold_column().empty()) {
    return AtField("fold_column", BadInput("fold_column goes with features."));
  }
  if (AltersFeatures(request)) {
    return BadInput("pca, components, fatigue, sharpen and all_units go with features.");
  }
  const Columns& columns = request.stimuli().value().stimulus_set().attributes();
  const std::string name = Quoted(request.attribute());
  ASSIGN_OR_RETURN(
      const v1::Column* column,
      AttributeNamed(columns, request.attribute(), request.stimuli().label(), "attribute"));
  ASSIGN_OR_RETURN(StimulusJoin join, JoinStimuli({}, request.stimuli(), false));
  RETURN_IF_ERROR(context.RequireMemory(1.0 * PairCount(join.size()) * sizeof(double),
                                        absl::StrCat("An RDM of ", join.size(), " stimuli")));
  std::vector<std::string> without_value;
  for (int i = 0; i < join.size(); ++i) {
    const int row = join.places[0][i];
    if (column->texts().empty() && std::isinf(2 * column->numbers(row))) {
      return BadInput("The attribute ", name, " of ", join.NameOf(i),
                      " is infinite or too large. Give a finite value, or none.");
    }
    if (CellText(*column, row).empty()) without_value.push_back(join.ids[i]);
  }
  if (!without_value.empty()) {
    join.notes.push_back(absl::StrCat("The attribute ", name, " has no value for ",
                                      QuotedList(without_value), ", whose pairs are missing."));
  }
  const bool is_told = request.categorical() || !column->texts().empty();
  const bool categorical = is_told || HoldsCodes(*column);
  if (categorical && !is_told) {
    join.notes.push_back(absl::StrCat("By its name, the attribute ", name,
                                      " holds codes of categories. If its numbers are amounts, "
                                      "rename it."));
  } else if (!categorical) {
    join.notes.push_back(
        absl::StrCat("The attribute ", name,
                     " holds numbers, so the RDM has their absolute differences. If they are codes "
                     "of categories, set categorical (--categorical)."));
  }
  v1::Dimension pair = MakePairDimension(join.size(), join.ids);
  CarryAttributes(columns, join.places[0], *pair.mutable_attributes());
  ASSIGN_OR_RETURN(v1::Array rdm,
                   WriteArray<double>(
                       {pair}, AttributeDistances(*column, join.places[0], categorical), context));
  return RdmResult(std::move(rdm), join.size(), join.notes,
                   (categorical ? "0 if they were alike, and 1 if they differed, in "
                                : "the absolute difference in ") +
                       name);
}

struct Medoid {
  int group, row;
  double mean_distance;
};

// Of rows whose sums agree to rounding, the first is taken.
absl::StatusOr<Medoid> FindMedoid(const FeatureRows& set, int64_t index, int group,
                                  const Distance& distance, Context& context) {
  const std::vector<int>& rows = set.members()[group];
  if (rows.size() == 1) return Medoid{group, rows[0], kUndefined};
  std::vector<std::vector<int>> each;
  for (const int row : rows) each.push_back({row});
  const RowMeans part{set, index, each};
  ASSIGN_OR_RETURN(const Buffer<double> pairs, MeanDistances({&part, 1}, distance, false, context));
  std::vector<double> sums(rows.size());
  const double* pair = pairs.data();
  for (size_t a = 0; a < rows.size(); ++a) {
    for (size_t b = a + 1; b < rows.size(); ++b, ++pair) {
      sums[a] += *pair;
      sums[b] += *pair;
    }
  }
  const double bound = std::ranges::min(sums) * (1 + 1e-12);
  const auto least = std::ranges::find_if(sums, [&](double sum) { return sum <= bound; });
  return Medoid{group, rows[least - sums.begin()], *least / (rows.size() - 1)};
}

absl::StatusOr<Buffer<double>> MedoidDistances(const SetDistances& plan, int64_t index,
                                               std::span<Medoid> medoids, Context& context) {
  std::vector<std::vector<int>> chosen(medoids.size());
  RETURN_IF_ERROR(context.ParallelFor(medoids.size(), [&](int64_t group, int) -> absl::Status {
    ASSIGN_OR_RETURN(medoids[group],
                     FindMedoid(plan.set(0), index, group, plan.distance(), context));
    chosen[group] = {medoids[group].row};
    return absl::OkStatus();
  }));
  const RowMeans part{plan.set(0), index, chosen};
  return MeanDistances({&part, 1}, plan.distance(), true, context);
}

void AddMedoids(const SetDistances& plan, std::span<const Medoid> medoids, v1::Result& result) {
  const FeatureRows& set = plan.set(0);
  TableBuilder<Medoid> table(result, "medoids", "The row chosen for each stimulus", medoids);
  table.Texts("stimulus", "The group of rows",
              [&](const Medoid& m) { return set.stimuli().labels(m.group); });
  table.Texts("medoid", "The chosen row's id or, without ids, its number from 1",
              [&](const Medoid& m) { return set.IdOf(m.row); });
  table.Numbers("mean_distance", "Its mean distance to the group's other rows",
                [](const Medoid& m) { return m.mean_distance; });
  table.Numbers("n_rows", "The rows in the group",
                [&](const Medoid& m) { return set.members()[m.group].size(); });
  table.Texts("note", "Why the distance is undefined", [](const Medoid& m) {
    return std::isnan(m.mean_distance) ? "The group has one row" : "";
  });
  table.listing().set_caption("Each is the row with the least summed distance to the others.");
  table.listing().set_details(true);
  AddLeadingColumns(plan.leading().dimensions(), *table.output().mutable_data()->mutable_table());
}

// The design alone decides which pairs cannot be cross-validated, so one RDM shows them.
absl::Status NoteMissingPairs(std::span<const double> pairs, const v1::Dimension& stimuli,
                              bool observation_pairs, Notes& notes) {
  const auto is_missing = [](double pair) { return std::isnan(pair); };
  const int64_t missing = std::ranges::count_if(pairs, is_missing);
  if (missing == 0) return absl::OkStatus();
  int a = 0, b = 1;
  while (!is_missing(pairs[PairIndex(a, b, stimuli.size())])) {
    if (++b == stimuli.size()) b = ++a + 1;
  }
  notes.push_back(absl::StrCat(
      missing, " of the ", Counted(pairs.size(), "pair"), " cannot be cross-validated, such as ",
      Quoted(stimuli.labels(a)), " and ", Quoted(stimuli.labels(b)),
      ". Each stimulus of a pair must be in at least 2 folds",
      observation_pairs ? "."
                        : ", and one fold must have both. If none has, set " + Option("estimator") +
                              " to observation-pairs."));
  return missing < std::ssize(pairs) ? absl::OkStatus() : BadInput(notes.back());
}

std::string How(const v1::ComputeRdmRequest& request, const SetDistances& plan) {
  const FeatureRows& set = plan.set(0);
  std::string how = absl::StrCat(plan.distance().description, " between their feature vectors (",
                                 Counted(set.units().size(), "unit"), ")");
  if (request.group_by().empty()) return how;
  const auto [fewest, most] = std::ranges::minmax(set.members(), {}, &std::vector<int>::size);
  return absl::StrCat(how, ", each the ", Spelling(request.summary()), " of the ",
                      fewest.size() < most.size() ? absl::StrCat(fewest.size(), " to ") : "",
                      Counted(most.size(), "row"), " with one ", Quoted(request.group_by()));
}

absl::StatusOr<v1::Result> FromAltered(const v1::ComputeRdmRequest& request,
                                       const SetDistances& plan, const Notes& notes,
                                       Context& context) {
  ASSIGN_OR_RETURN(AlteredRdms rdms, AlteredRdms::Compute(request, plan, context));
  v1::Result result =
      RdmResult(std::move(rdms.array), plan.set(0).stimuli().size(), notes, How(request, plan));
  result.mutable_methods()->append(rdms.methods);
  result.mutable_outputs(0)->mutable_figure()->mutable_heat_maps()->set_caption(result.methods());
  if (rdms.pca) {
    ReportComponents(rdms.kept, plan.leading().dimensions(), *rdms.pca, plan.distance(), result);
  }
  return result;
}

absl::StatusOr<v1::Result> FromFeatures(const v1::ComputeRdmRequest& request, Context& context) {
  Notes notes;
  ASSIGN_OR_RETURN(FeatureRows rows, FeatureRows::Join(request.features(), "features",
                                                       {request.stimuli(), request.common_stimuli(),
                                                        request.group_by(), request.observations(),
                                                        ToVector(request.where())},
                                                       context, notes));
  const int64_t stimuli = rows.stimuli().size(), units = rows.units().size();
  if (stimuli < 2)
    return AtField("features", BadInput("An RDM needs at least 2 stimuli, and there is 1."));
  RETURN_IF_ERROR(CheckAlterations(request));
  ASSIGN_OR_RETURN(const SetDistances plan,
                   SetDistances::Plan({std::move(rows)}, request, context, notes));
  if (AltersFeatures(request)) return FromAltered(request, plan, notes, context);
  const FeatureRows& set = plan.set(0);
  std::vector<Medoid> medoids;
  if (request.summary() == v1::GROUP_SUMMARY_MEDOID) {
    if (request.group_by().empty() || plan.distance().noise != Distance::kNone) {
      return AtField("summary",
                     BadInput("A medoid needs ", Option("group_by"), ", and the cosine, ",
                              "correlation, euclidean or sqeuclidean distance."));
    }
    RETURN_IF_ERROR(CheckRowCount(plan.leading().count() * stimuli, "medoids"));
    medoids.resize(plan.leading().count() * stimuli);
  }

  context.BeginStage("Computing distances", plan.leading().count() * units);
  const auto compute = [&](int64_t index) -> absl::StatusOr<Buffer<double>> {
    if (!medoids.empty()) {
      return MedoidDistances(plan, index, std::span(medoids).subspan(index * stimuli, stimuli),
                             context);
    }
    ASSIGN_OR_RETURN(Buffer<double> pairs, plan.Compute(index, context));
    if (index == 0 && plan.distance().crossvalidated) {
      RETURN_IF_ERROR(
          NoteMissingPairs(pairs, set.stimuli(),
                           request.estimator() == v1::DISTANCE_ESTIMATOR_OBSERVATION_PAIRS, notes));
    }
    return pairs;
  };
  ASSIGN_OR_RETURN(v1::Array rdms,
                   WriteMatrices(plan.leading().dimensions(), {PairsOf(set.stimuli())},
                                 plan.workspace_bytes(), context, compute));
  v1::Result result = RdmResult(std::move(rdms), stimuli, notes, How(request, plan));
  result.mutable_methods()->append(plan.Details());
  if (!medoids.empty()) AddMedoids(plan, medoids, result);
  return result;
}

}  // namespace

absl::StatusOr<v1::Result> ComputeRdm(const v1::ComputeRdmRequest& request, Context& context) {
  if (request.categorical() && request.attribute().empty())
    return AtField("categorical", BadInput("categorical goes with an attribute."));
  if (request.attribute().empty() && request.has_features()) return FromFeatures(request, context);
  if (!request.attribute().empty() && !request.has_features() && request.has_stimuli()) {
    return FromAttribute(request, context);
  }
  return BadInput("Give either features, or stimuli and the attribute of theirs to compare.");
}

}  // namespace likeness::statistics
