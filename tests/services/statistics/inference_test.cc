// Expected values come from brute_force.h, unless a test says otherwise.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <random>
#include <thread>

#include "likeness/v1/statistics.pb.h"
#include "services/statistics/analyses/choices.h"
#include "services/statistics/distances/distance.h"
#include "services/statistics/inference/evaluation.h"
#include "tests/services/statistics/brute_force.h"
#include "tests/services/statistics/each_instruction_set.h"
#include "tests/support/assertions.h"
#include "tests/support/test_context.h"

namespace likeness::statistics {
namespace {

using brute_force::Vector;

constexpr int kStimuli = 12, kPeople = 5, kModels = 2;

bool IsParticipant(int index) { return index < kPeople; }

enum class Missing { kNothing, kSamePairsForAll, kOwnPairs };

struct Study {
  // People and then models. Every other RDM has ties.
  Study(int seed, Missing missing) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<double> uniform;
    Vector shared(kStimuli * (kStimuli - 1) / 2);
    for (double& value : shared) value = uniform(random);
    for (int r = 0; r < kPeople + kModels; ++r) {
      Vector& rdm = rdms.emplace_back(shared);
      for (size_t pair = 0; pair < rdm.size(); ++pair) {
        rdm[pair] += 3 * uniform(random);
        if (r % 2) rdm[pair] = std::round(2 * rdm[pair]);
        const bool lacks = missing == Missing::kOwnPairs ? r != kPeople && uniform(random) < 0.25
                                                         : missing == Missing::kSamePairsForAll &&
                                                               r < kPeople && pair % 5 == 0;
        if (lacks) rdm[pair] = NAN;
      }
    }
  }

  Evaluation Evaluate(const Measure& measure, BootstrapOptions bootstrap, int permutations) const {
    TestContext test;
    RdmSet set(measure, kStimuli);
    const auto read = [&](int index, std::span<double> out) {
      std::ranges::copy(rdms[index], out.begin());
      return absl::OkStatus();
    };
    EXPECT_TRUE(set.Load(rdms.size(), IsParticipant, read, test.context).ok());
    const EvaluationOptions options{
        bootstrap,      {kStimuli, permutations, 0}, 0.05, false, false, kCorrections[0],
        kCorrections[0]};
    Evaluation found = EvaluateModels(set, kPeople, kModels, options, test.context).value();
    std::ranges::sort(found.models, {}, &ModelEvaluation::model);
    return found;
  }

  std::vector<Vector> rdms;
};

// Each index, as often as it has copies.
std::vector<int> Spelt(const std::vector<int>& copies) {
  std::vector<int> indices;
  for (size_t i = 0; i < copies.size(); ++i) indices.insert(indices.end(), copies[i], i);
  return indices;
}

const std::vector<int> kEveryone = Spelt(std::vector(kPeople, 1));
const std::vector<int> kEveryStimulus = Spelt(std::vector(kStimuli, 1));

double MeanScore(const Measure& measure, const std::vector<Vector>& rdms,
                 const std::vector<int>& who, const Vector& model) {
  Vector scores;
  for (const int p : who) scores.push_back(brute_force::Score(measure.name, rdms[p], model));
  return brute_force::Mean(scores);
}

double Variance(const Vector& x) {
  const Vector centred = brute_force::Centred(x);
  return brute_force::MeanProduct(centred, centred) * x.size() / (x.size() - 1);
}

template <typename Test>
void ForEachDesign(Test test) {
  for (const Measure& measure : kMeasures) {
    if (measure.space != Measure::kPairs) continue;  // tests/e2e/test_measures.py has those.
    for (const Missing missing :
         {Missing::kNothing, Missing::kSamePairsForAll, Missing::kOwnPairs}) {
      SCOPED_TRACE(testing::Message() << measure.name << ", missing " << static_cast<int>(missing));
      test(measure, Study(1, missing));
    }
  }
}

RC_GTEST_PROP(Evaluation, ScoresAndCeilingsFollowTheirDefinitions, (int seed)) {
  const Measure& measure = kMeasures[*rc::gen::resize(100, rc::gen::inRange(0, 6))];
  const Study study(seed, *rc::gen::element(Missing::kNothing, Missing::kOwnPairs));
  const Evaluation found = study.Evaluate(measure, {}, 0);
  for (int m = 0; m < kModels; ++m) {
    const double mean = MeanScore(measure, study.rdms, kEveryone, study.rdms[kPeople + m]);
    RC_ASSERT(std::abs(found.models[m].mean() - mean) < 1e-12);
  }
  for (const bool lower : {true, false}) {
    const double expected = brute_force::Ceiling(measure.name, study.rdms, kEveryone, lower);
    RC_ASSERT(std::abs((lower ? found.ceiling.lower : found.ceiling.upper) - expected) < 1e-12);
  }
}

TEST(Bootstrap, EqualsScoringEachResampleWrittenOutInFull) {
  constexpr int kResamples = 8, kSeed = 3;
  ForEachDesign([](const Measure& measure, const Study& study) {
    // The variances of the last model's score and of its gap to the ceiling.
    const auto variances = [&](bool participants, bool stimuli) {
      Vector scores, gaps;
      for (int r = 0; r < kResamples; ++r) {
        const auto who = participants ? Spelt(DrawParticipants(kPeople, kSeed, r)) : kEveryone;
        const auto drawn = stimuli ? Spelt(DrawStimuli(kStimuli, kSeed, r)) : kEveryStimulus;
        std::vector<Vector> rdms;
        for (const Vector& rdm : study.rdms) rdms.push_back(brute_force::Redrawn(rdm, drawn));
        scores.push_back(MeanScore(measure, rdms, who, rdms.back()));
        gaps.push_back(brute_force::Ceiling(measure.name, rdms, who, true) - scores.back());
      }
      return Vector{Variance(scores), Variance(gaps)};
    };
    const Vector by_people = variances(true, false), by_stimuli = variances(false, true),
                 by_both = variances(true, true);
    for (const int figure : {0, 1}) {
      const auto found = [&](bool participants, bool stimuli) {
        const Evaluation all =
            study.Evaluate(measure, {participants, stimuli, kResamples, kSeed}, 0);
        return figure == 0 ? all.models.back().score : all.models.back().gap;
      };
      const double people = by_people[figure] * 5 / 4, stimuli = by_stimuli[figure] * 12 / 11;
      const double excess = std::max(by_both[figure] - by_people[figure] - by_stimuli[figure], 0.0);
      const double corrected = std::max({people + stimuli - excess * 60 / 44, people, stimuli});
      EXPECT_NEAR(found(true, false).by_bootstrap.se, std::sqrt(people), 1e-12);
      EXPECT_NEAR(found(false, true).by_bootstrap.se, std::sqrt(stimuli), 1e-12);
      const Effect both = found(true, true);
      EXPECT_NEAR(both.bootstrap_sd, std::sqrt(by_both[figure]), 1e-12);
      EXPECT_NEAR(both.by_bootstrap.se, std::sqrt(corrected), 1e-12);
    }
  });
}

TEST(Permutation, CountsTheRelabellingsThatScoreAsHigh) {
  constexpr int kPermutations = 67;
  ForEachDesign([](const Measure& measure, Study study) {
    // An unrelated model, whose p is far from its bounds.
    Vector& model = study.rdms[kPeople];
    std::ranges::reverse(model);
    const double observed = MeanScore(measure, study.rdms, kEveryone, model);
    int as_high = 0;
    for (int index = 0; index < kPermutations; ++index) {
      std::vector<uint16_t> order(kStimuli);
      Permutations(kStimuli, kPermutations, 0).Get(index, order);
      std::vector<int> inverse(kStimuli);
      for (int a = 0; a < kStimuli; ++a) inverse[order[a]] = a;
      const Vector moved = brute_force::Redrawn(model, inverse);
      as_high += MeanScore(measure, study.rdms, kEveryone, moved) >= observed - 1e-12;
    }
    ForEachInstructionSet([&] {
      const ModelEvaluation found = study.Evaluate(measure, {}, kPermutations).models[0];
      EXPECT_NEAR(found.mean(), observed, 1e-12);
      EXPECT_DOUBLE_EQ(found.permutation.p, (as_high + 1.0) / (kPermutations + 1));
    });
  });
}

TEST(Bootstrap, StopsWhenCancelled) {
  const Study study(1, Missing::kNothing);
  TestContext test;
  RdmSet set(kMeasures[3], kStimuli);
  const auto read = [&](int index, std::span<double> out) {
    std::ranges::copy(study.rdms[index], out.begin());
    return absl::OkStatus();
  };
  ASSERT_OK(set.Load(study.rdms.size(), IsParticipant, read, test.context));
  constexpr int kResamples = 1'000'000;
  const std::jthread canceller([&] {
    while (test.context.progress().total != kResamples) std::this_thread::yield();
    test.context.Cancel();
  });
  EXPECT_THAT(Bootstrap::Run(set, kEveryone, std::vector{kPeople}, false, {true, true, kResamples},
                             test.context),
              FailsWith("cancelled"));
  EXPECT_LT(test.context.progress().done, kResamples);
}

// Worked by hand from Holm (1979) and Benjamini & Hochberg (1995).
TEST(Correction, LeavesUndefinedTestsOutOfTheFamily) {
  const auto expect = [](v1::Correction choice, const Vector& expected) {
    EXPECT_THAT(Chosen(kCorrections, choice).Apply(Vector{0.04, NAN, 0.01, 0.03, 0.6}),
                testing::Pointwise(testing::NanSensitiveDoubleNear(1e-15), expected));
  };
  expect(v1::CORRECTION_NONE, {0.04, NAN, 0.01, 0.03, 0.6});
  expect(v1::CORRECTION_BONFERRONI, {0.16, NAN, 0.04, 0.12, 1});
  expect(v1::CORRECTION_HOLM, {0.09, NAN, 0.04, 0.09, 0.6});
  expect(v1::CORRECTION_FDR, {0.16 / 3, NAN, 0.04, 0.16 / 3, 0.6});
}

TEST(Choices, EachValueInTheApiHasARowInItsTable) {
  const auto expect = [](const auto& table, const google::protobuf::EnumDescriptor* type) {
    std::vector<std::string> names;
    for (const auto& row : table) names.emplace_back(row.name);
    EXPECT_EQ(names, Spellings(*type));
  };
  expect(kMeasures, v1::Measure_descriptor());
  expect(kDistances, v1::Distance_descriptor());
  expect(kCorrections, v1::Correction_descriptor());
}

}  // namespace
}  // namespace likeness::statistics
