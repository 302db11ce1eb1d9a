#include <algorithm>
#include <atomic>
#include <map>
#include <thread>
#include <vector>

#include "common/compute/random.h"
#include "common/errors/wording.h"
#include "tests/support/assertions.h"
#include "tests/support/test_context.h"

namespace likeness {
namespace {

TEST(ParallelFor, NestedAndConcurrentLoopsVisitEachIndexOnceWithoutSharingASlot) {
  TestContext test(4);
  std::vector<std::atomic<int>> visits(30 * 50);
  std::atomic<int> clashes = 0;
  const auto loop = [&] {
    std::vector<std::atomic<int>> in_slot(4);
    EXPECT_EQ(test.context.ParallelFor(30,
                                       [&](int64_t outer, int slot) {
                                         clashes += in_slot.at(slot)++;
                                         const absl::Status status =
                                             test.context.ParallelFor(50, [&](int64_t inner, int) {
                                               ++visits[outer * 50 + inner];
                                               std::this_thread::yield();
                                               return absl::OkStatus();
                                             });
                                         --in_slot[slot];
                                         return status;
                                       }),
              absl::OkStatus());
  };
  std::jthread other(loop);
  loop();
  other.join();
  EXPECT_EQ(std::count(visits.begin(), visits.end(), 2), visits.size());
  EXPECT_EQ(clashes, 0);
}

TEST(ParallelFor, ReportsTheLowestFailureEvenIfItComesLast) {
  TestContext test(4);
  EXPECT_THAT(test.context.ParallelFor(
                  100,
                  [](int64_t index, int) {
                    if (index == 7) std::this_thread::sleep_for(std::chrono::milliseconds(20));
                    return index < 7 ? absl::OkStatus() : BadInput("index ", index, ".");
                  }),
              FailsWith("index 7."));
}

TEST(ParallelFor, ExceptionBecomesAStatus) {
  TestContext test;
  EXPECT_THAT(
      test.context.ParallelFor(9, [](int64_t, int) -> absl::Status { throw std::bad_alloc(); }),
      FailsWith("Out of memory"));
}

TEST(ParallelFor, CancellationStopsTheLoop) {
  TestContext test(1);
  int calls = 0;
  EXPECT_TRUE(absl::IsCancelled(test.context.ParallelFor(100, [&](int64_t, int) {
    if (++calls == 3) test.context.Cancel();
    return absl::OkStatus();
  })));
  EXPECT_EQ(calls, 3);
}

TEST(RandomStream, ShufflesOfNeighbouringStreamsAreUniform) {
  std::map<std::vector<int>, int> counts;
  for (int index = 0; index < 24000; ++index) {
    std::vector<int> order = {0, 1, 2, 3};
    RandomStream(0, RandomPurpose::kLabelPermutation, index).Shuffle<int>(order);
    ++counts[order];
  }
  double chi_square = 0;
  for (const auto& [order, count] : counts)
    chi_square += (count - 1000.0) * (count - 1000.0) / 1000;
  EXPECT_EQ(counts.size(), 24);
  EXPECT_LT(chi_square, 49.73);  // The tabled value for 23 degrees of freedom at p = 0.001.
}

TEST(RandomStream, DependsOnSeedPurposeAndIndexAlone) {
  const auto draw = [](int seed, RandomPurpose purpose, int index) {
    return RandomStream(seed, purpose, index).Below(1 << 30);
  };
  const int first = draw(1, RandomPurpose::kStimulusBootstrap, 2);
  EXPECT_EQ(first, draw(1, RandomPurpose::kStimulusBootstrap, 2));
  EXPECT_NE(first, draw(2, RandomPurpose::kStimulusBootstrap, 1));
  EXPECT_NE(first, draw(1, RandomPurpose::kParticipantBootstrap, 2));
  EXPECT_NE(first, draw(1, RandomPurpose::kParticipantBootstrap, 1));
}

TEST(Wording, SuggestsOnlyWhatIsNear) {
  const std::vector<std::string> names = {"Obama", "Merkel"};
  EXPECT_EQ(DidYouMean("merkle", names), " Did you mean \"Merkel\"?");
  EXPECT_EQ(DidYouMean("teapot", names), "");
}

TEST(Wording, SuggestsTheSameWordsInAnotherOrderFirst) {
  const std::vector<std::string> labels = {"old_new vs cold_again", "old_again vs old_new"};
  EXPECT_EQ(DidYouMean("old_new vs old_again", labels), " Did you mean \"old_again vs old_new\"?");
}

TEST(Wording, QuotesStayPrintableText) {
  EXPECT_EQ(Quoted("é\x1b[2J"), "\"é\\x1b[2J\"");
  EXPECT_EQ(Quoted("caf\xe9"), "\"caf\\xe9\"");
}

}  // namespace
}  // namespace likeness
