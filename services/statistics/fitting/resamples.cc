#include "services/statistics/fitting/resamples.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "common/compute/sharding.h"
#include "services/statistics/analyses/phrases.h"

namespace likeness::statistics::fitting {

absl::StatusOr<ResamplingPlan> ResamplingPlan::For(v1::Bootstrap asked, int resamples, int64_t seed,
                                                   double alpha, int participants, int stimuli,
                                                   std::vector<std::string>& notes) {
  const bool both = asked == v1::BOOTSTRAP_BOTH, group = participants == 1;
  if (group && asked == v1::BOOTSTRAP_PARTICIPANTS) {
    return AtField("bootstrap", BadInput("There is one RDM to predict, and so no participants to "
                                         "resample. Bootstrap stimuli instead."));
  }
  if (group && both) {
    notes.push_back(
        "The data are one RDM, so the bootstrap resampled stimuli only, and does not tell how "
        "other people would differ.");
  }
  return ResamplingPlan{{.participants = !group && (both || asked == v1::BOOTSTRAP_PARTICIPANTS),
                         .stimuli = both || asked == v1::BOOTSTRAP_STIMULI,
                         .resamples = resamples,
                         .seed = seed},
                        alpha,
                        participants,
                        stimuli};
}

std::string ResamplingPlan::Name() const {
  if (!any()) return "bootstrap (none was run)";
  return absl::StrCat("bootstrap over ", options.participants ? "participants" : "",
                      both() ? " and " : "", options.stimuli ? "stimuli" : "");
}

std::string ResamplingPlan::Methods() const {
  const double df = CorrectedSpread({1, 1, 1}, options, participants, stimuli).df;
  return absl::StrCat(
      "Tests and ", Coverage(alpha), " intervals came from a ", Name(), " (",
      Counted(options.resamples, "resample"), ", seed ", options.seed, ")",
      both() ? ", with the corrected two-factor variance of Schütt et al. (2023), uncapped," : "",
      " and a t distribution with ", Counted(df, "degree of freedom", "degrees of freedom"), ".");
}

std::string_view ResamplingPlan::Scope() const {
  if (participants == 1 || both() || !any()) return "";
  return options.stimuli ? " Intervals and tests hold for these participants only."
                         : " Intervals and tests hold for these stimuli only.";
}

std::string Estimate::Caveat(const ResamplingPlan& plan, std::string_view what) const {
  if (std::isnan(value)) return "";
  if (!plan.any()) return "No bootstrap was run";
  if (!std::isnan(se)) {
    // A p may be withheld for other reasons, but t is undefined only if nothing varies.
    return WhyNoBootstrapTest({.se = se, .p = t}, undefined_resamples, plan.options.resamples,
                              what);
  }
  return absl::StrCat("The ", what, " is undefined in ", undefined_resamples, " of ",
                      Counted(plan.options.resamples, "resample"),
                      ", so it rests on too few stimuli or participants to be tested");
}

void CorrectFamily(const Correction& correction, std::span<Estimate* const> family) {
  std::vector<double> p;
  for (const Estimate* member : family) p.push_back(member->p);
  p = correction.Apply(p);
  for (size_t i = 0; i < p.size(); ++i) family[i]->p_corrected = p[i];
}

absl::StatusOr<Resamples> Resamples::Run(const ResamplingPlan& plan, int figures, int splits,
                                         MemoryNeed need, absl::FunctionRef<Statistic()> make,
                                         Context& context) {
  Resamples all;
  all.plan_ = plan;
  all.figures_ = figures;
  all.splits_ = splits;
  if (!plan.any()) return all;
  need.shared_bytes += all.IndexOf(plan.options.resamples) * sizeof(double);
  RETURN_IF_ERROR(context.RequireMemory(need.shared_bytes + need.workspace_bytes, need.what));
  all.values_.resize(all.IndexOf(plan.options.resamples));

  const auto compute = [&](ItemRange range) -> absl::StatusOr<std::string_view> {
    RETURN_IF_ERROR(
        ForEachWithWorkspace(range.size(), need, context, make, [&](int i, Statistic& statistic) {
          all.Compute(range.begin + i, statistic);
          context.Advance();
        }));
    return BytesOf<double>({&all.values_[all.IndexOf(range.begin)], all.IndexOf(range.size())});
  };
  const auto collect = [&](ItemRange range, std::string_view bytes) {
    std::memmove(&all.values_[all.IndexOf(range.begin)], bytes.data(),
                 all.IndexOf(range.size()) * sizeof(double));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(RunSharded({.stage = "Bootstrapping",
                              .items = plan.options.resamples,
                              .compute = compute,
                              .collect = collect},
                             context));
  return all;
}

void Resamples::Compute(int resample, Statistic& statistic) {
  const BootstrapOptions& options = plan_.options;
  const std::vector<int> each_stimulus(plan_.stimuli, 1), each_person(plan_.participants, 1);
  const std::vector<int> stimuli =
      options.stimuli ? DrawStimuli(plan_.stimuli, options.seed, resample) : each_stimulus;
  const std::vector<int> people = options.participants
                                      ? DrawParticipants(plan_.participants, options.seed, resample)
                                      : each_person;
  for (int draw = 0; draw < draws(); ++draw) {
    for (int run = 0; run < runs(); ++run) {
      statistic(draw == kParticipantsOnly ? each_stimulus : stimuli,
                draw == kStimuliOnly ? each_person : people, resample * runs() + run,
                std::span(values_).subspan(IndexOf(resample, draw, run), figures_));
    }
  }
}

Estimate Resamples::Test(double value, bool two_tails, int figure, std::optional<int> less) const {
  if (!plan_.any() || std::isnan(value)) return {{.value = value}};
  std::vector<double> means[3];
  for (int draw = 0; draw < draws(); ++draw) means[draw].reserve(plan_.options.resamples);
  double by_splitting[3] = {};
  for (int resample = 0; resample < plan_.options.resamples; ++resample) {
    double first[3] = {}, last[3] = {}, sum = 0;
    const auto at = [&](int draw, int run) {
      const double* figures = &values_[IndexOf(resample, draw, run)];
      return figures[figure] - (less ? figures[*less] : 0);
    };
    for (int draw = 0; draw < draws(); ++draw) {
      first[draw] = at(draw, 0);
      last[draw] = at(draw, runs() - 1);
      sum += first[draw] + last[draw];
    }
    if (!std::isfinite(sum)) continue;
    for (int draw = 0; draw < draws(); ++draw) {
      means[draw].push_back((first[draw] + last[draw]) / 2);
      by_splitting[draw] += std::pow(first[draw] - last[draw], 2) / 2;
    }
  }
  const int defined = means[kAsAsked].size();
  // That of a mean over as many splits as the observed figure had.
  const auto variance = [&](Draw draw) {
    const double of_mean = Moments::Of(means[draw]).variance;
    if (splits_ == 0 || std::isnan(of_mean)) return of_mean;
    const double of_split = by_splitting[draw] / defined;
    return std::max(of_mean - of_split / runs(), 0.0) + of_split / splits_;
  };
  const Bootstrap::Spread spread =
      CorrectedSpread({variance(kAsAsked), variance(kParticipantsOnly), variance(kStimuliOnly)},
                      plan_.options, plan_.participants, plan_.stimuli);
  return {TTest::Of(value, spread.se, spread.df, two_tails, plan_.alpha),
          plan_.options.resamples - defined};
}

}  // namespace likeness::statistics::fitting
