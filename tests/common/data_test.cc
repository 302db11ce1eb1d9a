#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "common/data/array.h"
#include "common/data/digest.h"
#include "common/data/natural_order.h"
#include "common/data/table.h"
#include "tests/support/assertions.h"
#include "tests/support/test_context.h"

namespace likeness {
namespace {

TEST(Digest, MatchesTheExampleInFips180) {
  EXPECT_EQ(DigestOf("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Array, HowElementsAreAppendedChangesNeitherChunksNorAnyRange) {
  TestContext test;
  std::vector<float> elements(2'500'001);
  std::iota(elements.begin(), elements.end(), 0.0F);
  const std::vector dimensions = {MakeDimension("x", elements.size())};
  const v1::Array whole = *WriteArray<float>(dimensions, elements, test.context);
  EXPECT_EQ(whole.chunks_size(), 3);

  std::mt19937 random(1);
  for (const size_t longest : {1'000, 700'000, 2'400'000}) {
    ArrayWriter<float> writer(dimensions, test.context);
    for (std::span<const float> rest = elements; !rest.empty();) {
      const size_t count = std::min(rest.size(), random() % longest);
      ASSERT_OK(writer.Append(rest.first(count)));
      rest = rest.subspan(count);
    }
    EXPECT_EQ(writer.Finish()->SerializeAsString(), whole.SerializeAsString());

    std::vector<double> range(longest);
    const int first = random() % (elements.size() - longest);
    ASSERT_OK(ArrayReader(whole, test.chunks).Read<double>(first, range));
    EXPECT_TRUE(std::equal(range.begin(), range.end(), elements.begin() + first));
  }
}

TEST(Array, PairIndexWalksTheUpperTriangleRowByRow) {
  for (int stimuli = 2; stimuli < 30; ++stimuli) {
    int expected = 0;
    for (int a = 0; a < stimuli; ++a) {
      for (int b = a + 1; b < stimuli; ++b) ASSERT_EQ(PairIndex(a, b, stimuli), expected++);
    }
    EXPECT_EQ(StimuliForPairs(expected), stimuli);
    EXPECT_EQ(StimuliForPairs(expected + 1), 0);
  }
}

TEST(NaturalOrder, AnyShuffleSortsToWhatPeopleExpect) {
  const std::vector<std::string> expected = {
      "01",     "1",      "2",     "10",    "100000000000000000000",
      "a/2",    "a/10",   "face",  "Face2", "face2",
      "face2b", "face10", "zebra", "état"};
  std::mt19937 random(2);
  for (int round = 0; round < 50; ++round) {
    std::vector<std::string> ids = expected;
    std::ranges::shuffle(ids, random);
    std::ranges::sort(ids, NaturalLess);
    ASSERT_EQ(ids, expected);
  }
}

TEST(Table, NumbersReadBackExactly) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 2000; ++round) {
    const double value = std::bit_cast<double>(random());
    if (std::isnan(value)) continue;
    ASSERT_EQ(std::strtod(FormatNumber(value).c_str(), nullptr), value);
  }
  EXPECT_EQ(FormatNumber(1e6), "1000000");
}

TEST(Table, CsvKeepsFormulasAsTextAndNegativeNumbersAsNumbers) {
  v1::Table table;
  v1::Column& model = *table.add_columns();
  model.set_name("model");
  for (const char* text : {"=1+1", "say \"a,b\""}) model.add_texts(text);
  v1::Column& mean = *table.add_columns();
  mean.set_name("mean");
  for (const double number : {-0.5, std::nan("")}) mean.add_numbers(number);
  EXPECT_EQ(ToCsv(table), "model,mean\n'=1+1,-0.5\n\"say \"\"a,b\"\"\",\n");
  for (const char* text : {"=x", "'=x", "'plain", "-"})
    EXPECT_EQ(TextOfCsvCell(CsvCell(text, ',')), text);
}

}  // namespace
}  // namespace likeness
