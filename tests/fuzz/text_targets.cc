// What users type.
#include <utf8_validity.h>

#include "absl/strings/str_split.h"
#include "common/data/natural_order.h"
#include "common/eeg/file_names.h"
#include "services/decoding/preprocessing/plan/amplitudes.h"
#include "services/decoding/preprocessing/plan/event_names.h"
#include "services/statistics/trials/condition.h"
#include "services/store/catalog/names.h"
#include "services/studies/plan/plan.h"
#include "tests/fuzz/case.h"

namespace likeness::fuzz {

// Plans it as a check does, and again with a file for every other path that it names.
bool FuzzStudy(std::string_view input) {
  if (!utf8_range::IsStructurallyValid(input)) return false;
  studies::Uploads uploads;
  bool is_file = false;
  for (const std::string& path : studies::DraftPlan(input, "study.yaml", nullptr).paths) {
    is_file = !is_file;
    if (!is_file) continue;
    v1::StudyUpload& upload = *uploads.Add();
    upload.set_path(path);
    upload.add_files()->set_path(path);
  }
  return Accepts(studies::PlanStudy(input, "study.yaml", &uploads).status());
}

// The first line is a name, a path, a filter or a rule. The others are what it chooses among.
bool FuzzWords(std::string_view input) {
  namespace preprocessing = decoding::preprocessing;
  std::vector<std::string> values = absl::StrSplit(input, '\n');
  if (values.size() < 3 || !utf8_range::IsStructurallyValid(input)) return false;
  const std::string word = values[0];
  values.erase(values.begin());

  Expect(NaturalLess(word, values[0]) + NaturalLess(values[0], word) == (word != values[0]),
         "Natural order is not total.");
  Expect(!NaturalLess(word, values[0]) || !NaturalLess(values[0], values[1]) ||
             NaturalLess(word, values[1]),
         "Natural order is not transitive.");
  if (Accepts(store::CheckNewName(word))) {
    const absl::StatusOr<store::ItemName> name = store::ParseItemName("lab", word);
    Expect(name.ok() && name->name == word, "A name reads back as another.");
  }
  Accepts(store::ParseItemName("lab", word).status());
  eeg::FindBidsTable(word, eeg::kEventsTable, values);
  eeg::FirstFifPart(word);
  Accepts(preprocessing::ValuesMeant(word, values).status());

  preprocessing::Texts rules;
  *rules.Add() = word;
  const eeg::Channel channels[] = {{values[0], "eeg", "V"}, {values[1], "grad", "T/m"}};
  Accepts(preprocessing::ChannelLimits(rules, channels).status());
  Accepts(preprocessing::ListedForEach(rules, values).status());

  const auto condition = statistics::Condition::Parse(word);
  if (!Accepts(condition.status())) return false;
  const statistics::Factor column = {values, {statistics::Factor::kMissing, 0, 1}};
  condition->Test(column);
  condition->Unmatched(column);
  return true;
}

}  // namespace likeness::fuzz
