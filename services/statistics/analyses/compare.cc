#include <algorithm>
#include <cmath>

#include "common/data/table.h"
#include "services/statistics/analyses/analyses.h"
#include "services/statistics/analyses/choices.h"
#include "services/statistics/analyses/comparison_result.h"
#include "services/statistics/analyses/non_euclidean.h"
#include "services/statistics/analyses/partialling.h"

namespace likeness::statistics {
namespace {

// Each RDM of the first set with each of the others, or if there are none, with each other.
absl::StatusOr<std::vector<ComparedPair>> ListPairs(int64_t first_set, int64_t all,
                                                    const Measure& measure) {
  if (all < 2) {
    return AtField(
        "rdms", BadInput("There is only one RDM. Give another, or an input that holds several."));
  }
  RETURN_IF_ERROR(CheckRowCount(first_set == all ? PairCount(all) : first_set * (all - first_set),
                                "comparisons"));
  std::vector<ComparedPair> rows;
  for (int a = 0; a < first_set; ++a) {
    for (int b = first_set == all ? a + 1 : first_set; b < all; ++b) {
      // It is a whose negative eigenvalues are dropped, as in rsatoolbox.
      const bool points = measure.space == Measure::kPoints;
      rows.push_back({a, b, {points ? b : a, points ? a : b}});
    }
  }
  return rows;
}

absl::Status AddPermutationTests(const RdmSet& rdms, const Permutations& permutations,
                                 bool two_tails, std::span<ComparedPair> rows, Context& context) {
  std::vector<PermutationFamily> families;
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto [first, second] = rows[i].scored_as;
    if (i == 0 || first != rows[i - 1].scored_as.first) {
      families.emplace_back();
      if (rdms[first].defined()) families.back().participants = {first};
    }
    families.back().models.push_back(second);
  }
  ASSIGN_OR_RETURN(const std::vector<PermutationTest> tests,
                   TestByPermutation(rdms, families, permutations, two_tails, context));
  for (size_t i = 0; i < rows.size(); ++i) rows[i].p = tests[i].p;
  return absl::OkStatus();
}

void AddIntervals(const Bootstrap& bootstrap, const Compared& c, std::span<ComparedPair> rows) {
  for (size_t i = 0; i < rows.size(); ++i) {
    const Bootstrap::Spread spread = bootstrap.SpreadOf(i);
    TTest& test = rows[i].by_bootstrap =
        TTest::Of(rows[i].score.value, spread.se, spread.df, c.two_tails(), c.request.alpha());
    // No score lies beyond these, so the interval covers as much as before.
    const double most = c.rdms.measure().space == Measure::kPoints ? HUGE_VAL : 1;
    test.lower = std::clamp(test.lower, -1.0, most);
    test.upper = std::clamp(test.upper, -1.0, most);
    rows[i].undefined_resamples = spread.undefined_resamples;
    if (!c.permuted() && c.tested()) rows[i].p = test.p;
  }
}

// The squared distance, from the similarity and the kernels' traces on the stimuli that both have.
double BuresMetric(const Rdm& a, const Rdm& b, const Score& score) {
  if (score.cause != Score::kDefined) return kUndefined;
  double trace_a = 0, trace_b = 0;
  for (int32_t pair = 0; pair < a.size(); ++pair) {
    if (!a.Has(pair) || !b.Has(pair)) continue;
    trace_a += a.values[pair];
    trace_b += b.values[pair];
  }
  trace_a = trace_a / StimuliForPairs(score.pairs) / a.scale;
  trace_b = trace_b / StimuliForPairs(score.pairs) / b.scale;
  return trace_a + trace_b - 2 * score.value * std::sqrt(trace_a) * std::sqrt(trace_b);
}

absl::Status ScoreAndTest(const Compared& c, const HeldConstant& held, std::span<ComparedPair> rows,
                          Context& context) {
  std::vector<RdmSet::Comparison> comparisons;
  for (const ComparedPair& row : rows) comparisons.push_back(row.scored_as);
  ASSIGN_OR_RETURN(const std::vector<Score> scores, c.rdms.Compare(comparisons, context, held));
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i].score = scores[i];
    if (c.rdms.measure().space != Measure::kPoints) continue;
    rows[i].metric = BuresMetric(*c.rdms[rows[i].a].rdm, *c.rdms[rows[i].b].rdm, scores[i]);
  }
  if (c.permuted()) {
    RETURN_IF_ERROR(AddPermutationTests(c.rdms, c.permutations, c.two_tails(), rows, context));
  }
  if (c.bootstrapped()) {
    ASSIGN_OR_RETURN(const Bootstrap bootstrap,
                     Bootstrap::OfComparisons(c.rdms, comparisons, held, c.request.resamples(),
                                              c.request.seed(), context));
    AddIntervals(bootstrap, c, rows);
  }
  std::vector<double> p;
  for (const ComparedPair& row : rows) p.push_back(row.p);
  p = c.correction.Apply(p);
  for (size_t i = 0; i < rows.size(); ++i) rows[i].p_corrected = p[i];
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Result> Compare(const v1::CompareRequest& request, Context& context) {
  if (request.resamples() == 1) {
    return AtField("resamples", BadInput("resamples must be at least 2, or 0 for no bootstrap."));
  }
  v1::Result result;
  const Measure* measure = &Chosen(kMeasures, request.measure());
  if (!request.covariates().empty()) {
    ASSIGN_OR_RETURN(measure, PartialMeasure(*measure, result));
    if (request.permutations() > 0 && request.resamples() == 0) {
      return AtField("permutations",
                     BadInput("Permuting labels is no valid test of a partial correlation. Give "
                              "resamples (--resamples 1000) for a test by the bootstrap."));
    }
  }
  std::vector<const v1::Input*> given;
  for (const auto* field : {&request.rdms(), &request.against(), &request.covariates()}) {
    given.insert(given.end(), field->pointer_begin(), field->pointer_end());
  }
  ASSIGN_OR_RETURN(RdmInputs inputs,
                   RdmInputs::Join(given, request.stimuli(), request.common_stimuli(), context));
  ASSIGN_OR_RETURN(const std::vector<NamedRdm> named,
                   inputs.EachMean(ToVector(request.average_over())));
  const auto in_first_inputs = [&](int count) -> int {
    return std::ranges::count_if(named, [&](const NamedRdm& rdm) { return rdm.input < count; });
  };
  const int first_set = in_first_inputs(request.rdms_size());
  const int compared = in_first_inputs(request.rdms_size() + request.against_size());
  ASSIGN_OR_RETURN(std::vector<ComparedPair> rows, ListPairs(first_set, compared, *measure));

  // Leading RDMs cost more, so the smaller set leads, unless it is to be permuted.
  const bool first_set_leads =
      request.against().empty() || request.permutations() > 0 || 2 * first_set <= compared;
  RdmSet rdms(*measure, inputs.join().size());
  RETURN_IF_ERROR(rdms.Load(
      named.size(),
      [&](int index) { return index < compared && first_set_leads == (index < first_set); },
      [&](int index, std::span<double> pairs) { return inputs.Read(named[index], pairs); },
      context));
  const HeldConstant held{IndicesFrom(compared, named.size() - compared)};
  // If the covariates explain one of the RDMs compared, its rows say so.
  if (held.any()) RETURN_IF_ERROR(CheckIndependent(rdms, held, {}, named, 0, context));

  const Compared found{request,
                       rdms,
                       named,
                       std::span(named).subspan(compared),
                       {rdms.stimuli(), request.permutations(), request.seed()},
                       Chosen(kCorrections, request.correction()),
                       rows};
  RETURN_IF_ERROR(ScoreAndTest(found, held, rows, context));
  result.mutable_notes()->Add(inputs.notes().begin(), inputs.notes().end());
  RETURN_IF_ERROR(
      NoteNonEuclidean(rdms, [&](int index) { return named[index].name; }, result, context));
  Describe(found, result);
  return result;
}

}  // namespace likeness::statistics
