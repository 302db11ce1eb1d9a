#include "services/decoding/preprocessing/methods.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "services/decoding/preprocessing/ica/ica.h"
#include "services/decoding/preprocessing/plan/lists.h"

namespace likeness::decoding::preprocessing {
namespace {

std::string Inputs(const Plan& plan) {
  int64_t stretches = 0;
  for (const Subject& subject : plan.cohort.participants) stretches += subject.stretches.size();
  std::string text =
      absl::StrCat("The data were ", Counted(stretches, plan.cohort.epochs ? "trial" : "run"),
                   " of ", Counted(plan.cohort.participants.size(), "participant"), ", in ",
                   Counted(plan.cohort.channels.size(), "channel"));
  if (plan.request.retype().empty()) return text;
  return absl::StrCat(text, " (retyped: ", absl::StrJoin(plan.request.retype(), "; "), ")");
}

std::string Filter(const FirDesign& design) {
  std::vector<std::string> cutoffs;
  for (const FirDesign::Transition& band : design.transitions) {
    cutoffs.push_back(absl::StrFormat("%g", (band.from + band.to) / 2));
  }
  return absl::StrFormat(" (%d taps at %g Hz; -6 dB at %s Hz)", design.length(), design.rate,
                         absl::StrJoin(cutoffs, ", "));
}

std::string Filters(const Plan& plan) {
  const v1::PreprocessRequest& request = plan.request;
  const std::vector<FirDesign>& designs = plan.filters[0];
  if (designs.empty()) return "";
  std::vector<std::string> steps;
  if (request.has_high_pass() && request.has_low_pass()) {
    steps = {absl::StrCat("band-passed from ", request.high_pass(), " to ", request.low_pass())};
  } else if (request.has_high_pass()) {
    steps = {absl::StrCat("high-passed at ", request.high_pass())};
  } else if (request.has_low_pass()) {
    steps = {absl::StrCat("low-passed at ", request.low_pass())};
  }
  if (!request.notch().empty()) {
    steps.push_back("notch-filtered at " + absl::StrJoin(request.notch(), ", "));
  }
  for (size_t i = 0; i < steps.size(); ++i) steps[i] += " Hz" + Filter(designs[i]);
  return absl::StrCat(
      "The brain channels", plan.eog.empty() ? "" : " and the EOG",
      request.also_filter().empty() ? "" : " and " + QuotedList(Listed(request.also_filter())),
      " were ", absl::StrJoin(steps, " and "),
      ", by zero-phase Hamming-windowed FIR filtering within each ",
      plan.cohort.epochs ? "trial" : "unbroken stretch");
}

std::string Reference(const Plan& plan) {
  if (plan.reference.empty()) return "";
  if (plan.reference == plan.referenced) {
    return "The EEG was re-referenced to the average of its good channels";
  }
  return absl::StrCat("The EEG was re-referenced to ",
                      plan.reference.size() > 1 ? "the mean of " : "",
                      QuotedList(NamesOf(plan.cohort.channels, plan.reference)));
}

std::string Rejection(const Plan& plan) {
  const v1::PreprocessRequest& request = plan.request;
  std::vector<std::string> causes;
  if (plan.window && !plan.cohort.epochs) {
    causes.push_back(request.keep_annotated() ? "crossed a break in the recording"
                                              : "crossed a break in the recording or a BAD event");
  }
  for (const auto& [rules, side] :
       {std::pair(&request.reject(), "above "), std::pair(&request.reject_flat(), "below ")}) {
    if (rules->empty()) continue;
    causes.push_back(absl::StrCat("had a peak-to-peak amplitude ", side,
                                  absl::StrJoin(*rules, " or "), " in a good channel"));
  }
  return causes.empty() ? "" : "Trials were dropped if they " + absl::StrJoin(causes, ", or ");
}

}  // namespace

std::string DescribeSteps(const Plan& plan) {
  const bool resampled = std::ranges::any_of(plan.cohort.participants, [](const Subject& subject) {
    return std::ranges::any_of(subject.stretches, [](const Stretch& s) { return s.ratio != 1; });
  });
  return Sentences(
      {Inputs(plan), Filters(plan),
       resampled ? absl::StrCat("All were resampled to ", plan.cohort.rate, " Hz by FFT") : "",
       Reference(plan), plan.request.ica() ? DescribeIca(plan) : "", plan.conditions.methods,
       plan.window ? plan.window->methods : "", Rejection(plan)});
}

}  // namespace likeness::decoding::preprocessing
