#include "services/statistics/behaviour/account.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_join.h"
#include "common/errors/wording.h"
#include "services/statistics/analyses/phrases.h"
#include "services/statistics/joining/attributes.h"

namespace likeness::statistics::behaviour {

Account::Account(const Design& design, std::string_view noun)
    : design_(design), noun_(noun), verdicts_(design.judgements(), kKept) {}

void Account::Drop(std::string_view name, std::string_view phrase,
                   absl::FunctionRef<bool(int)> drops) {
  Rule rule{std::string(name), std::string(phrase), std::vector<int>(design_.rdms())};
  for (int rdm = 0; rdm < design_.rdms(); ++rdm) {
    bool any_left = false;
    for (const int judgement : design_.JudgementsOf(rdm)) {
      if (kept(judgement) && drops(judgement)) {
        verdicts_[judgement] = rules_.size();
        ++rule.by_rdm[rdm];
      }
      any_left |= kept(judgement);
    }
    rule.total += rule.by_rdm[rdm];
    if (rule.by_rdm[rdm] > 0 && !any_left) rule.emptied.push_back(rdm);
  }
  rules_.push_back(std::move(rule));
}

void Account::DropRdms(std::string_view name, std::string_view phrase,
                       absl::FunctionRef<bool(int)> drops) {
  std::vector<bool> dropped(design_.judgements());
  for (int rdm = 0; rdm < design_.rdms(); ++rdm) {
    if (!drops(rdm)) continue;
    for (const int judgement : design_.JudgementsOf(rdm)) dropped[judgement] = true;
  }
  Drop(name, phrase, [&](int judgement) { return dropped[judgement]; });
}

std::string Account::Summary() const {
  std::vector<std::string> reasons;
  int64_t total = 0;
  for (const Rule& rule : rules_) {
    if (rule.total > 0) reasons.push_back(Counted(rule.total, rule.phrase, rule.phrase));
    total += rule.total;
  }
  const std::string all = Counted(design_.judgements(), noun_);
  if (total == 0) return absl::StrCat("None of the ", all, " was left out.");
  const std::string share = absl::StrCat("(", Percent(1.0 * total / design_.judgements()), ")");
  return absl::StrCat("Of ", all, ", ", Counted(total, share + " was", share + " were"),
                      " left out: ", absl::StrJoin(reasons, "; "), ".");
}

std::vector<std::string> Account::Notes() const {
  std::vector<std::string> notes;
  for (const Rule& rule : rules_) {
    std::vector<std::string> names;
    for (const int rdm : rule.emptied) names.push_back(design_.NameOf(rdm));
    if (names.empty()) continue;
    notes.push_back(absl::StrCat("There is no RDM for ", QuotedList(names, 20),
                                 " after leaving out ", noun_, "s ", rule.phrase, "."));
  }
  return notes;
}

absl::Status Account::CheckAnyKept() const {
  if (std::ranges::count(verdicts_, kKept) > 0) return absl::OkStatus();
  return AtField("trials",
                 BadInput("Nothing is left. ", Summary(), " ", absl::StrJoin(Notes(), " ")));
}

void Account::AddTo(v1::Result& result, std::span<const SparseRdm> rdms,
                    absl::FunctionRef<void(TableBuilder<int>&)> add_columns) const {
  for (const std::string& note : Notes()) result.add_notes(note);
  const std::string nouns = noun_ + "s";

  TableBuilder<Rule> rules(result, "exclusions", "What was left out", rules_);
  rules.listing().set_caption(absl::StrCat("The rules were applied in this order, and a ", noun_,
                                           " counts under the first that it meets."));
  rules.Texts("rule", "The rule.", &Rule::name);
  rules.Texts("description", "What it leaves out.",
              [&](const Rule& rule) { return absl::StrCat(nouns, " ", rule.phrase); });
  rules.Numbers("n_" + nouns, "How many it left out.", &Rule::total);
  rules.Numbers("share", "Their share of all that met the conditions.",
                [&](const Rule& rule) { return 1.0 * rule.total / design_.judgements(); });
  rules.Numbers("n_rdms", "The participants' RDMs that it left empty.",
                [](const Rule& rule) { return rule.emptied.size(); });

  std::vector<int> rows(design_.rdms()), participants;
  std::iota(rows.begin(), rows.end(), 0);
  for (const int rdm : rows) participants.push_back(design_.ParticipantOf(rdm));
  TableBuilder<int> each(result, "participants", "Each participant", rows);
  each.listing().set_details(true);
  each.Texts("participant", "The participant.",
             [&](int rdm) { return design_.participants().levels[participants[rdm]]; });
  if (!design_.split_name().empty()) {
    each.Texts(design_.split_name(), "The part of the trials.",
               [&](int rdm) { return design_.parts().levels[design_.PartOf(rdm)]; });
  }
  each.Numbers("n_" + nouns, "All of theirs that met the conditions.",
               [&](int rdm) { return design_.JudgementsOf(rdm).size(); });
  for (const Rule& rule : rules_) {
    each.Numbers(rule.name, absl::StrCat("Left out: ", nouns, " ", rule.phrase, "."),
                 [&](int rdm) { return rule.by_rdm[rdm]; });
  }
  each.Numbers("n_pairs", "The pairs in their RDM; 0 if they were left out.",
               [&](int rdm) { return rdms[rdm].size(); });
  add_columns(each);
  Columns& columns = *each.output().mutable_data()->mutable_table()->mutable_columns();
  for (const v1::Column& column : columns) each.listing().add_summary_columns(column.name());
  CarryAttributes(design_.attributes(), participants, columns);
}

}  // namespace likeness::statistics::behaviour
