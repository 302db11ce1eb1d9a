#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "common/errors/wording.h"
#include "services/statistics/analyses/evaluation_result.h"
#include "services/statistics/analyses/non_euclidean.h"
#include "services/statistics/analyses/partialling.h"
#include "services/statistics/analyses/phrases.h"

namespace likeness::statistics {
namespace {

constexpr size_t kMostNamed = 5;

// "a", "a and b", or "a, b and c".
std::string Listed(std::span<const std::string> items, std::string_view last_joint) {
  if (items.size() == 1) return items[0];
  return absl::StrCat(absl::StrJoin(items.first(items.size() - 1), ", "), last_joint, items.back());
}

int ScoredModels(const Evaluated& e) {
  return std::ranges::count_if(e.found.models,
                               [](const ModelEvaluation& m) { return !std::isnan(m.mean()); });
}

std::string AgainstZero(const Evaluated& e, const ModelEvaluation& best) {
  if (std::isnan(best.p_corrected))
    return absl::StrCat("was not tested against ", Baseline(e.measure));
  const bool corrected = ScoredModels(e) > 1 && !e.options.correction.description.empty();
  const bool above =
      !e.options.two_tails || (e.partial() ? best.mean() > 0 : best.permutation.above_chance);
  return absl::StrCat("is ", best.p_corrected <= e.options.alpha ? "" : "not detectably ",
                      above ? "above " : "below ", Baseline(e.measure), " (",
                      corrected ? "corrected " : "", PValue(best.p_corrected), ")");
}

std::string AgainstOthers(const Evaluated& e) {
  std::vector<std::string> unbeaten;
  bool tested = false;
  for (const ModelContrast& contrast : e.found.contrasts) {
    const TTest& test = e.MainTest(contrast.difference);
    if (contrast.better != 0 || std::isnan(test.se)) continue;
    tested = true;
    if (!(test.p_corrected <= e.options.alpha)) {
      unbeaten.push_back(e.NameOf(e.found.models[contrast.worse]));
    }
  }
  if (!tested) return ScoredModels(e) > 1 ? "was not tested against the other models" : "";
  if (unbeaten.empty()) {
    const bool all = std::ranges::none_of(e.found.contrasts, [&](const ModelContrast& contrast) {
      return contrast.better == 0 && std::isnan(e.MainTest(contrast.difference).se);
    });
    if (!all) return "beats the models that it could be tested against";
    return e.models.size() == 2 ? "beats " + e.NameOf(e.found.models[1])
                                : "beats every other model";
  }
  if (unbeaten.size() > kMostNamed) {
    unbeaten[kMostNamed - 1] = Counted(unbeaten.size() - kMostNamed + 1, "other model");
    unbeaten.resize(kMostNamed);
  }
  return "does not detectably beat " + Listed(unbeaten, " or ");
}

std::string AgainstCeiling(const Evaluated& e, const ModelEvaluation& best) {
  const TTest& gap = e.MainTest(best.gap);
  if (std::isnan(gap.p_corrected)) return "";
  const bool below = gap.value > 0 && gap.p_corrected <= e.options.alpha;
  return absl::StrCat("is ", below ? "" : "not detectably ",
                      "below the noise ceiling's lower bound of ", Rounded(e.found.ceiling.lower),
                      " (gap ", Rounded(gap.value), Interval(e.options.alpha, gap),
                      e.options.two_tails ? "; " : "; one-tailed ", PValue(gap.p_corrected), ")");
}

// What the intervals and the tests between models do not generalise over.
std::string Scope(const Evaluated& e) {
  if (e.found.scorable.size() < 2) return "";
  if (e.found.bootstrap.stimuli && e.found.bootstrap.participants) return "";
  return absl::StrCat("; intervals and ", e.partial() ? "tests" : "comparisons", " hold for these ",
                      e.found.bootstrap.stimuli ? "participants" : "stimuli", " only");
}

// What partial correlations are for: which of the other models have a part of their own.
std::string OthersAgainstZero(const Evaluated& e) {
  if (!e.partial() || !e.bootstrapped() || ScoredModels(e) < 2) return "";
  std::vector<std::string> above;
  for (const ModelEvaluation& model : std::span(e.found.models).subspan(1)) {
    if (model.mean() > 0 && model.p_corrected <= e.options.alpha) {
      above.push_back(absl::StrCat(e.NameOf(model), " (", Rounded(model.mean()), ")"));
    }
  }
  if (above.empty()) return " No other model is detectably above zero.";
  return absl::StrCat(
      " Of the others, ",
      above.size() > kMostNamed ? Counted(above.size(), "model") : Listed(above, " and "),
      above.size() == 1 ? " is" : " are", " above zero.");
}

std::string_view PooledAs(const Measure& measure) {
  if (measure.ranks()) return "ranks";
  return measure.is_correlation() ? "z-scores" : "RDMs scaled to unit root mean square";
}

std::string BootstrapMethods(const Evaluated& e, bool ceiling) {
  const BootstrapOptions& bootstrap = e.found.bootstrap;
  const bool both = bootstrap.participants && bootstrap.stimuli;
  const int participants = e.found.scorable.size();
  const int df = both ? std::min(participants, e.stimuli) - 1
                      : (bootstrap.stimuli ? e.stimuli : participants) - 1;
  std::string text = absl::StrCat(
      " Standard errors and ", Coverage(e), " intervals came from a bootstrap over ", Resampled(e),
      " (", Counted(bootstrap.resamples, "resample"), ", seed ", bootstrap.seed, ")",
      both ? ", with the corrected two-factor variance of Schütt et al. (2023), uncapped," : "",
      both ? " and" : " and from", " a t distribution with ",
      Counted(df, "degree of freedom", "degrees of freedom"), ".");
  if (bootstrap.stimuli) text += JackknifeMethods(e.measure);
  if (e.partial()) {
    absl::StrAppend(&text, " Each model was tested against zero on that bootstrap (",
                    e.options.two_tails ? "two" : "one", "-tailed",
                    ScoredModels(e) > 1 ? "; " + CorrectedOverModels(e) : "", ").");
  }
  if (ScoredModels(e) > 1) {
    absl::StrAppend(&text, " Models were compared by two-tailed tests on that bootstrap, ",
                    CorrectedOverPairs(e), ".");
  }
  if (ceiling) {
    absl::StrAppend(&text, " Each model was tested against the ceiling's lower bound, which was ",
                    "recomputed in each resample (", e.options.two_tails ? "two" : "one", "-tailed",
                    ScoredModels(e) > 1 ? "; " + CorrectedOverModels(e) : "", ").");
  }
  return text;
}

}  // namespace

std::string ScoreName(const Evaluated& e) {
  return absl::StrCat(e.options.fisher_z ? "Fisher z of " : "", e.measure.name);
}

std::string Coverage(const Evaluated& e) { return Coverage(e.options.alpha); }

std::string IntervalSource(const Evaluated& e) {
  return e.bootstrapped() ? "from a bootstrap over " + Resampled(e)
                          : "over participants, for these stimuli only";
}

std::string HeldClause(const Evaluated& e) {
  return e.partial() ? ", " + WithHeldConstant(e.options.held.other_models, e.covariates) : "";
}

std::string Resampled(const Evaluated& e) {
  if (!e.found.bootstrap.participants) return "stimuli";
  return e.found.bootstrap.stimuli ? "participants and stimuli" : "participants";
}

std::string CorrectedOverModels(const Evaluated& e) {
  return CorrectedOver(e.options.correction, Counted(ScoredModels(e), "model"));
}

std::string CorrectedOverPairs(const Evaluated& e) {
  const int tests = std::ranges::count_if(e.found.contrasts, [&](const ModelContrast& contrast) {
    return !std::isnan(e.MainTest(contrast.difference).p);
  });
  return CorrectedOver(e.options.pair_correction,
                       Counted(tests, "pair of models", "pairs of models"));
}

std::string Finding(const Evaluated& e) {
  const ModelEvaluation& best = e.found.models[0];
  if (std::isnan(best.mean())) return "No model could be scored; the table's notes say why.";
  const bool group = e.participants.size() == 1;
  std::vector<std::string> clauses = {AgainstZero(e, best), AgainstOthers(e),
                                      AgainstCeiling(e, best)};
  std::erase(clauses, "");
  return absl::StrCat(
      e.NameOf(best),
      ScoredModels(e) > 1 ? " scores highest of " + Counted(ScoredModels(e), "model")
                          : " was scored",
      " against ", group ? "the group RDM" : Counted(best.score.participants, "participant"),
      HeldClause(e), " (", group ? "" : "mean ", ScoreName(e), " = ", Rounded(best.mean()),
      Interval(e.options.alpha, e.MainTest(best.score)), "): it ",
      Listed(clauses, clauses.size() > 2 ? ", and " : " and "), Scope(e), ".",
      OthersAgainstZero(e));
}

std::string Methods(const Evaluated& e) {
  const bool group = e.participants.size() == 1, ceiling = !std::isnan(e.found.ceiling.lower);
  const int64_t pairs = PairCount(e.stimuli);
  const bool missing = std::ranges::any_of(e.found.models, [&](const ModelEvaluation& model) {
    return std::ranges::any_of(model.scores, [&](const Score& s) { return s.pairs < pairs; });
  });
  std::string text = absl::StrCat(
      "The representational dissimilarity matri", e.models.size() == 1 ? "x (RDM)" : "ces (RDMs)",
      " of ", Counted(e.models.size(), "model"), e.models.size() == 1 ? " was" : " were",
      " compared with ",
      group ? "one group RDM"
            : "the RDM of each of " + Counted(e.found.scorable.size(), "participant"),
      " (", Counted(e.stimuli, "stimulus", "stimuli"), ", ", Counted(pairs, "pair"), ") by ",
      e.measure.description, HeldClause(e),
      !missing      ? "."
      : e.partial() ? ", on the pairs that all these RDMs had."
                    : ", on the pairs that both RDMs had.");
  if (e.options.fisher_z) text += " Correlations were transformed to Fisher's z.";
  if (ceiling) {
    absl::StrAppend(&text, " The noise ceiling (Nili et al., 2014) compared each participant with ",
                    "the mean ", PooledAs(e.measure),
                    " of the others (lower bound) and of all (upper bound).");
  }
  if (e.options.permutations.count() > 0) {
    absl::StrAppend(
        &text, " Each model's ", e.options.fisher_z ? "untransformed " : "", group ? "" : "mean ",
        "score was tested against ", Baseline(e.measure), " by ",
        ByPermuting(e.options.permutations, e.options.two_tails, e.options.bootstrap.seed),
        group ? "" : ", with the same permutation for all participants",
        ScoredModels(e) > 1 ? ", " + CorrectedOverModels(e) : "", ".");
  }
  if (e.bootstrapped()) {
    text += BootstrapMethods(e, ceiling);
  } else if (e.found.scorable.size() > 1) {
    absl::StrAppend(&text, " Intervals and t-tests were taken over participants, and so hold for ",
                    "these stimuli only. Tests against zero",
                    e.partial() ? "" : " and the ceiling's lower bound", " were ",
                    e.options.two_tails ? "two" : "one", "-tailed",
                    ScoredModels(e) > 1
                        ? absl::StrCat(" and ", CorrectedOverModels(e),
                                       "; paired tests between models were two-tailed and ",
                                       CorrectedOverPairs(e))
                        : "",
                    ".");
  }
  return absl::StrCat(text, " The significance level was ", e.options.alpha, ".");
}

std::vector<std::string> Notes(const Evaluated& e) {
  std::vector<std::string> notes, left_out;
  for (int p = 0; p < std::ssize(e.participants); ++p) {
    if (!std::ranges::binary_search(e.found.scorable, p))
      left_out.push_back(e.participants[p].name);
  }
  if (!left_out.empty()) {
    notes.push_back(absl::StrCat(
        "Left out, for an RDM that ",
        e.measure.space == Measure::kPoints ? "has missing pairs, is zero" : "is constant",
        " or has fewer than ", kFewestPairs, " pairs: ", QuotedList(left_out, 50), "."));
  }
  if (e.options.bootstrap.participants && !e.found.bootstrap.participants && e.bootstrapped()) {
    notes.push_back(
        "There is one RDM to predict and no participants to resample, so the bootstrap resampled "
        "stimuli only. Nothing here tells how other people would differ.");
  }
  const double least_p = (e.options.two_tails ? 2.0 : 1.0) /
                         (e.options.permutations.count() + !e.options.permutations.exact());
  const std::vector<double> best_case(std::max(1, ScoredModels(e)), std::min(1.0, least_p));
  if (e.options.permutations.count() > 0 &&
      e.options.correction.Apply(best_case)[0] > e.options.alpha) {
    notes.push_back(absl::StrCat("With ", Counted(e.options.permutations.count(), "permutation"),
                                 ", no corrected p can reach ", e.options.alpha, ". Use more ",
                                 e.options.permutations.exact() ? "stimuli." : "permutations."));
  }
  if (!e.measure.is_correlation()) {
    notes.push_back(
        absl::StrCat("The ", e.measure.name,
                     " of unrelated RDMs is well above zero, so the t-test against zero "
                     "says little. The permutation test compares it with its own chance level."));
  }
  if (e.partial()) {
    notes.push_back(
        "No noise ceiling is given, since it bounds whole correlations, and a partial correlation "
        "can lie on either side of it. A partial correlation controls only for the RDMs as they "
        "were measured.");
  }
  return notes;
}

}  // namespace likeness::statistics
