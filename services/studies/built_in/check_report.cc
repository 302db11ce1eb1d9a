#include "services/studies/built_in/check_report.h"

#include <algorithm>
#include <cmath>

#include "common/api/commands.h"
#include "common/data/table.h"
#include "common/data/table_builder.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"

namespace likeness::studies {
namespace {

constexpr double kAlpha = 0.05;
constexpr double kShareThatWorks = 0.5;
// A mapper is a fixed function of the features, so even an arbitrary one may lean a little towards
// the originals or away from them, and enough faces make that significant.
constexpr double kPairwiseThatWorksInPart = 0.75;
constexpr char kNetwork[] = "The network that judged the likeness";

double AgreementFigure(const Judgement& judgement, std::string_view name) {
  if (judgement.agreement.outputs().empty()) return NAN;
  return FindColumn(judgement.agreement.outputs(0).data().table().columns(), name)->numbers(0);
}

std::string AgreementNote(const Judgement& judgement) {
  if (judgement.agreement.outputs().empty()) return "There are too few faces to compare RDMs.";
  return FindColumn(judgement.agreement.outputs(0).data().table().columns(), "note")->texts(0);
}

void AddRetrieval(const CheckedFaces& faces, v1::Result& result) {
  struct Row {
    std::string network, measure;
    Retrieval::Score score;
  };
  std::vector<Row> rows;
  for (const Judgement& each : faces.judgements) {
    rows.push_back({each.network, "first", each.retrieval.first});
    rows.push_back({each.network, absl::StrCat("top_", kShortList), each.retrieval.short_list});
    rows.push_back({each.network, "median_rank", each.retrieval.median_rank});
    rows.push_back({each.network, "pairwise", each.retrieval.pairwise});
  }
  TableBuilder<Row> table(result, "", "Retrieval of the originals", rows);
  table.Texts("network", kNetwork, &Row::network);
  table.Texts(
      "measure",
      "The share of originals that came first or in the top five, their median rank, or the "
      "share of the other originals that were farther",
      &Row::measure);
  table.Numbers("value", "That share or rank", [](const Row& row) { return row.score.value; });
  table.Numbers("chance", "What guessing would give",
                [](const Row& row) { return row.score.chance; });
  table.Numbers("p", "The one-tailed test by permuting the originals' labels, uncorrected",
                [](const Row& row) { return row.score.p; });
  table.Numbers("n", "The generated faces, and the originals that each chose among",
                [&](const Row&) { return faces.ids.size(); });
  table.Numbers("n_seen", "Those that the mapper saw in training",
                [&](const Row&) { return std::ranges::count(faces.seen, true); });
  table.listing().set_caption(
      "Where each generated face's own original stands among all the originals, from the nearest. "
      "A tie counts against it. p: one-tailed, by permuting the originals' labels.");
}

void AddAgreement(const v1::CheckMapperRequest& request, const CheckedFaces& faces,
                  v1::Result& result) {
  TableBuilder<Judgement> table(result, "agreement", "Agreement of the RDMs", faces.judgements);
  table.Texts("network", kNetwork, &Judgement::network);
  table.Numbers("value", "How alike the two RDMs are, by " + Spelling(request.measure()),
                [](const Judgement& each) { return AgreementFigure(each, "value"); });
  table.Numbers("p", "The one-tailed test by permuting the labels",
                [](const Judgement& each) { return AgreementFigure(each, "p"); });
  table.Texts("note", "Why a value is undefined", AgreementNote);
  table.listing().set_caption(
      absl::StrCat("The RDM of the generated faces against that of the originals, by ",
                   Spelling(request.measure()),
                   ". Any mapper gives like faces for like features, so agreement without "
                   "retrieval does not show that it works."));
}

void AddRanks(const CheckedFaces& faces, v1::Result& result) {
  struct Row {
    const Judgement* by;
    size_t face;
  };
  std::vector<Row> rows;
  for (const Judgement& each : faces.judgements) {
    for (size_t face = 0; face < faces.ids.size(); ++face) rows.push_back({&each, face});
  }
  TableBuilder<Row> table(result, "ranks", "Each original's rank", rows);
  table.Texts("network", kNetwork, [](const Row& row) { return row.by->network; });
  table.Texts("stimulus", "The generated face",
              [&](const Row& row) { return faces.ids[row.face]; });
  table.Numbers("rank", "How many originals are at least as near as its own, that one included",
                [](const Row& row) { return row.by->retrieval.ranks[row.face]; });
  table.Texts("nearest", "The nearest original, or the first of several that are as near",
              [](const Row& row) { return row.by->nearest[row.face]; });
  table.Numbers("seen", "1 if the mapper saw this id or identity in training, else 0",
                [&](const Row& row) { return faces.seen[row.face] ? 1 : 0; });
  table.listing().set_details(true);
}

std::string Verdict(const Retrieval& retrieval, bool any_seen) {
  // Either of two tests may show an effect, so each has half of the level.
  const auto shows = [](const Retrieval::Score& score, double least) {
    return score.p <= kAlpha / 2 && score.value >= least;
  };
  const bool works = shows(retrieval.first, kShareThatWorks);
  if (!works && !shows(retrieval.pairwise, kPairwiseThatWorksInPart)) {
    return "This check does not show that the mapper works.";
  }
  if (any_seen) return "This check cannot tell whether the mapper works on new faces.";
  return works ? "The mapper works."
               : "The mapper works in part: its faces are like their originals, but too few of "
                 "them single theirs out.";
}

std::string Figures(const v1::CheckMapperRequest& request, const Judgement& judgement) {
  const Retrieval& retrieval = judgement.retrieval;
  const double agreement = AgreementFigure(judgement, "value");
  return absl::StrCat(
      " By ", judgement.network, ", ", std::ranges::count(retrieval.ranks, 1), " of ",
      Counted(std::ssize(retrieval.ranks), "generated face"), " retrieved their own ",
      request.group_by().empty() ? "original" : "identity", " first (",
      Percent(retrieval.first.value), "; chance ", Percent(retrieval.first.chance), "; ",
      PValue(retrieval.first.p), "), and on average it was nearer than ",
      Percent(retrieval.pairwise.value), " of the others (chance 50%; ",
      PValue(retrieval.pairwise.p), ").",
      std::isnan(agreement)
          ? ""
          : absl::StrCat(" Their RDM and the originals' have ", Spelling(request.measure()), " = ",
                         Rounded(agreement), " (", PValue(AgreementFigure(judgement, "p")), ")."));
}

}  // namespace

void ReportCheck(const v1::CheckMapperRequest& request, const CheckedFaces& faces,
                 v1::Result& result) {
  AddRetrieval(faces, result);
  AddAgreement(request, faces, result);
  AddRanks(faces, result);
  std::vector<std::string> seen;
  for (size_t i = 0; i < faces.ids.size(); ++i) {
    if (faces.seen[i]) seen.push_back(faces.ids[i]);
  }
  std::string finding = Verdict(faces.judgements[0].retrieval, !seen.empty());
  if (!seen.empty()) {
    absl::StrAppend(&finding, " The mapper saw ", seen.size(),
                    " of these in training, by their ids or identities: ", QuotedList(seen, 5),
                    ".");
  }
  for (const Judgement& each : faces.judgements) finding += Figures(request, each);
  result.set_finding(finding);
}

}  // namespace likeness::studies
