// The parts of a report that are easier to see on hand-made results. The expected texts are worked
// out by hand.
#include "google/protobuf/text_format.h"
#include "services/studies/figures/bar_chart.h"
#include "services/studies/figures/svg.h"
#include "services/studies/report/methods.h"
#include "services/studies/report/notes.h"
#include "tests/support/assertions.h"

namespace likeness::studies {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

v1::Result ResultOf(const std::string& text) {
  v1::Result result;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &result));
  return result;
}

TEST(Prose, WhatStepsShareIsSaidOnceAndTheRestNamesItsModels) {
  const auto plan = PlanStudy("{stimuli: s, data: d, models: {A: a, B: b}}", "study.yaml", nullptr);
  ASSERT_OK(plan);
  // The steps are embed A, rdm A, embed B, rdm B and evaluate.
  const std::vector<v1::Result> results = {
      ResultOf(
          "methods: 'Resized (as in X. Y 2020). Features were taken from net one.' notes: 'Mind.'"),
      ResultOf("methods: 'By the cosine (3 units).'"),
      ResultOf(
          "methods: 'Resized (as in X. Y 2020). Features were taken from net two.' notes: 'Mind.'"),
      ResultOf("methods: 'By the cosine (5 units).'"),
      ResultOf(
          "methods: 'Each model was then scored. Each model was then tested.' notes: 'Also.'")};
  EXPECT_THAT(
      MethodsParagraph(*plan, results),
      StartsWith("Resized (as in X. Y 2020). Features were taken from net one [A]; two [B]. "
                 "By the cosine [A: 3 units; B: 5 units]. Each model was then scored. Each model "
                 "was then tested. All analyses"));
  EXPECT_THAT(Notes(*plan, results), ElementsAre("A, B: Mind.", "evaluate: Also."));
}

TEST(BarChart, PointsAndContrastsFollowTheirBarsWhenRanked) {
  v1::Result result = ResultOf(R"(
      outputs {
        data { table { columns { name: "model" texts: ["none", "low", "high"] }
                       columns { name: "mean" numbers: [nan, -0.1, 0.4] }
                       columns { name: "p" numbers: [nan, 0.051, 0.05] } } }
        figure { bars { label_column: "model" value_column: "mean" p_column: "p" alpha: 0.05
                        points_output: "points" points_column: "r" contrasts_output: "pairs" } } }
      outputs {
        name: "points"
        data { table { columns { name: "model" texts: ["low", "high", "low", "none"] }
                       columns { name: "r" numbers: [-0.2, 0.4, 0, nan] } } } }
      outputs {
        name: "pairs"
        data { table { columns { name: "a" texts: ["none", "low"] }
                       columns { name: "b" texts: ["high", "high"] }
                       columns { name: "p" numbers: [nan, 0.01] } } } })");
  const auto chart = ReadBarChart(result.outputs(0), result);
  ASSERT_OK(chart);
  const std::vector<Bar>& bars = chart->bars;
  EXPECT_THAT((std::vector{bars[0].label, bars[1].label, bars[2].label}),
              ElementsAre("high", "low", "none"));
  EXPECT_THAT((std::vector{bars[0].significant, bars[1].significant, bars[2].significant}),
              ElementsAre(true, false, std::nullopt));
  EXPECT_THAT(bars[1].points, ElementsAre(-0.2, 0));
  EXPECT_THAT(bars[2].points, ElementsAre());
  EXPECT_THAT(bars[0].differs_from, ElementsAre(1));

  result.mutable_outputs()->RemoveLast();
  EXPECT_THAT(ReadBarChart(result.outputs(0), result), FailsWith("\"pairs\""));
}

TEST(WrapText, BreaksBetweenCharactersAndKeepsBothEndsOfALongName) {
  EXPECT_THAT(WrapText("ResNet-50 early layer", 10, 85, 3),
              ElementsAre("ResNet-50 early", "layer"));
  EXPECT_THAT(WrapText("一二三四五六七八九十", 10, 30, 2), ElementsAre("一二三", "四…十"));
}

}  // namespace
}  // namespace likeness::studies
