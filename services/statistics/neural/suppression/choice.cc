#include "services/statistics/neural/suppression/choice.h"

#include <algorithm>
#include <cmath>

#include "common/data/table.h"
#include "common/errors/phrases.h"
#include "services/statistics/clusters/cluster_result.h"
#include "services/statistics/neural/suppression/choice_result.h"
#include "services/statistics/neural/suppression/repetition_effect.h"

namespace likeness::statistics {
namespace {

// Without a full stop. Empty if nothing stands in the way.
std::string WhyNoChoice(const NeuralInputs& inputs, const Networks& networks,
                        const RepetitionContrasts& contrasts) {
  if (networks.without_suppression() == std::ssize(networks.mechanisms)) {
    return "No setting has the mechanism \"none\", which a winner must beat";
  }
  if (networks.mechanisms.size() == 1) return "No setting has any suppression";
  if (inputs.participants() < 2) return "There is only one participant";
  if (FindColumn(inputs.stored_pairs().attributes(), kUnequalTrials)) {
    return "The neural RDMs hold a distance that is larger for conditions with fewer trials, which "
           "looks like a repetition effect. Make them from accuracies, by crossnobis, or without "
           "--keep-unbalanced";
  }
  return contrasts.obstacle();
}

void Decide(double alpha, MechanismChoice& choice) {
  const Matrix& fits = choice.fits.of_mechanisms;
  std::vector<double> differences(fits.columns());
  if (std::ranges::min(choice.effect_p) > alpha) choice.chosen = choice.candidates;
  for (int mechanism = 0; mechanism < choice.candidates; ++mechanism) {
    double& p = choice.p.emplace_back(choice.effect_p[mechanism]);
    for (int rival = 0; rival < fits.rows(); ++rival) {
      if (rival == mechanism) continue;
      std::ranges::transform(fits.row(mechanism), fits.row(rival), differences.begin(),
                             std::minus());
      const Moments moments = Moments::Of(differences);
      TTest test = TTest::Of(moments.mean, moments.sem(), moments.count - 1, false, alpha);
      if (!std::isnan(test.p)) test.p_corrected = std::min(test.p * choice.candidates, 1.0);
      // Where a test is undefined, so is the largest.
      p = std::isnan(test.p) ? kUndefined : std::max(p, test.p_corrected);
      choice.contrasts.push_back({mechanism, rival, test});
    }
    if (p <= alpha) choice.chosen = mechanism;
  }
}

std::string Methods(const v1::TestSuppressionRequest& request, const TestedMaps& tested,
                    int candidates) {
  return absl::StrCat(
      "A mechanism was chosen only if it passed all of the following tests at ", request.alpha(),
      ". First, a repetition effect: ",
      request.has_chance()
          ? absl::StrCat("the mean dissimilarity of presentations of one class, less ",
                         request.chance())
          : "the dissimilarities of presentations of one class, weighted by how far the mechanism "
            "puts each from its class's mean, at each layer of the trained network",
      ". ", ClusterMethods(tested),
      " Then each participant was held out in turn. RDMs were averaged over times, weighted by the "
      "square of the others' mean repetition effect where that was positive (in the contrast with "
      "the most weight). Since dissimilarities may level off, each RDM d of the trained network, "
      "scaled to run from 0 to 1, was offered as it is and as -exp(-kd), for curvatures k from 0.5 "
      "to 256. Each mechanism took "
      "the setting, layer and curvature that correlated best with the others' RDMs, "
      "and was scored by Pearson's r with the held-out one's. One-tailed paired t-tests compared "
      "each mechanism with every other, and with no suppression, their p being multiplied by the "
      "number of candidates (",
      candidates, ").");
}

}  // namespace

absl::Status ChooseMechanism(const v1::TestSuppressionRequest& request, const NeuralInputs& inputs,
                             const Networks& networks, v1::Result& result, Context& context) {
  const RepetitionContrasts contrasts(
      inputs.rdms().join().ids, networks,
      request.has_chance() ? std::optional(request.chance()) : std::nullopt);
  if (const std::string why = WhyNoChoice(inputs, networks, contrasts); !why.empty()) {
    DescribeNoChoice(networks, why, result);
    return absl::OkStatus();
  }
  MechanismChoice choice = {.candidates = networks.without_suppression()};
  const TimeAxes& axes = inputs.axes();
  ASSIGN_OR_RETURN(const std::vector<double> effects, contrasts.Effects(inputs, context));
  std::vector<v1::Dimension> dimensions = contrasts.dimensions();
  dimensions.insert(dimensions.end(), axes.times.begin(), axes.times.end());
  const ParticipantMaps maps = {axes.participants, dimensions, static_cast<int>(axes.times.size()),
                                effects};
  const ClusterOptions options = {
      .permutations = request.permutations(), .seed = request.seed(), .alpha = request.alpha()};
  const absl::StatusOr<ClusterTest> test = TestClusters(maps, options, context);
  if (IsBadInput(test.status())) {
    return AtField("data", Within("The repetition effect", test.status()));
  }
  RETURN_IF_ERROR(test.status());
  if (const double least = 1.0 / (test->flips + !test->exact); least > options.alpha) {
    DescribeNoChoice(networks,
                     absl::StrCat("With ",
                                  test->exact ? Counted(inputs.participants(), "participant")
                                              : Counted(test->flips, "permutation"),
                                  ", no repetition effect can reach p ≤ ", options.alpha),
                     result);
    return absl::OkStatus();
  }
  for (int mechanism = 0; mechanism < choice.candidates; ++mechanism) {
    double& p = choice.effect_p.emplace_back(1);
    for (const Cluster& cluster : test->clusters) {
      if (contrasts.IsOf(cluster.map, mechanism)) p = std::min(p, cluster.p);
    }
  }
  ASSIGN_OR_RETURN(choice.fits, HeldOutFits::Of(inputs, networks, effects, context));
  Decide(request.alpha(), choice);

  const TestedMaps tested = {maps, options, *test, "Repetition effect"};
  result.set_methods(Methods(request, tested, choice.candidates));
  RETURN_IF_ERROR(DescribeChoice(choice, networks, axes.participants, request.alpha(), result));
  return AddClusterOutputs(tested, "effect", "The repetition effect", "effect_clusters", result,
                           context);
}

}  // namespace likeness::statistics
