#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "common/compute/sharding.h"
#include "common/eeg/blocks.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "common/numerics/workspaces.h"
#include "services/statistics/analyses/choices.h"
#include "services/statistics/comparison/rdm.h"
#include "services/statistics/neural/rdms/pattern_distances.h"
#include "services/statistics/neural/rdms/rdm_outputs.h"
#include "services/statistics/neural/rdms/sources.h"

namespace likeness::statistics {
namespace {

absl::Status CheckChoices(const v1::ComputeNeuralRdmsRequest& request, const Distance& distance) {
  if (distance.noise == Distance::kPoisson) {
    return AtField("distance", BadInput("The ", distance.name, " distance is for counts. For EEG ",
                                        "and MEG, use crossnobis or correlation."));
  }
  if (distance.root && request.cross_temporal()) {
    return AtField("distance", BadInput("A product of differences at two times may be negative, "
                                        "and has no root. Use sqeuclidean or crossnobis."));
  }
  if (request.has_folds() && !distance.crossvalidated) {
    return AtField("folds", BadInput("Only crossnobis has folds. Leave out --folds."));
  }
  if (request.noise() && distance.noise == Distance::kNone) {
    return AtField("noise", BadInput("Only mahalanobis and crossnobis model the noise. Leave out "
                                     "--noise."));
  }
  if (request.balance() && request.keep_unbalanced()) {
    return AtField("keep_unbalanced", BadInput("Give --balance or --keep-unbalanced, not both."));
  }
  return absl::OkStatus();
}

bool HasPairAcrossFolds(const TrialFolds& plan) {
  for (int fold = 0; fold < plan.folds; ++fold) {
    int divided = 0;
    for (int condition = 0; condition < plan.conditions(); ++condition) {
      const int inside = plan.in_cell[plan.cell(fold, condition)];
      divided += inside > 0 && inside < plan.in_condition[condition];
    }
    if (divided > 1) return true;
  }
  return false;
}

absl::Status RefuseBlocks(const eeg::Participant& participant) {
  const std::string why = eeg::WhyBlocked(participant, participant.trials);
  if (why.empty()) return absl::OkStatus();
  return AtField(
      "run_column",
      BadInput("The conditions of ", Quoted(participant.id), " were recorded in blocks: ", why,
               ". With random folds, slow drift alone would set them apart. Name ",
               "parts that each hold all conditions with --run-column. To deal the ",
               "trials at random all the same, give --folds."));
}

class EpochRdms {
 public:
  EpochRdms(const v1::ComputeNeuralRdmsRequest& request, const Distance& distance,
            const eeg::Selection& selection)
      : request_(request), distance_(distance), selection_(selection) {
    if (distance.noise == Distance::kGaussian) {
      noise_ = &Chosen(kNoiseModels,
                       request.noise() ? request.noise() : v1::NOISE_MODEL_SHRINKAGE_DIAGONAL);
    }
    std::vector<std::string> ids;
    for (const eeg::Participant& participant : selection.participants) {
      ids.push_back(participant.id);
    }
    axes_.participants = MakeDimension(kParticipantDimension, std::ssize(ids), ids);
    axes_.times.assign(request.cross_temporal() ? 2 : 1, selection.time);
    if (!request.cross_temporal()) return;
    axes_.times[0].set_name(eeg::kTrainDimension);
    axes_.times[1].set_name(eeg::kTestDimension);
  }

  absl::StatusOr<v1::Result> Run(Context& context) && {
    RETURN_IF_ERROR(Plan(context));
    RETURN_IF_ERROR(context.RequireMemory(SharedBytes(1) + workspace_bytes_, kWhat));
    RdmOutputs outputs(axes_, PairDimension(), context);
    RETURN_IF_ERROR(Compute(outputs, context));
    v1::Result result;
    std::string title = absl::StrCat(distance_.name, " distance");
    title[0] = absl::ascii_toupper(title[0]);
    RETURN_IF_ERROR(outputs.Finish(title, 0, result));
    result.set_methods(Methods());
    AddNotes(outputs.incomplete_rdms(), result);
    return result;
  }

 private:
  static constexpr std::string_view kWhat = "Computing a participant's RDMs (see --downsample)";

  int conditions() const { return static_cast<int>(selection_.conditions.size()); }
  int64_t values() const { return axes_.points() * PairCount(conditions()); }
  bool estimates_noise() const { return noise_ && noise_->kind != NoiseModel::kIdentity; }
  double SharedBytes(int64_t participants_at_once) const {
    return RdmOutputs::Bytes(axes_, PairCount(conditions())) +
           sizeof(double) * 1.0 * participants_at_once * axes_.points() * PairCount(conditions());
  }

  absl::Status Plan(Context& context) {
    if (conditions() < 2 || conditions() > kMostStimuli) {
      return AtField("conditions",
                     BadInput("An RDM needs from 2 to ", kMostStimuli, " conditions, and there ",
                              conditions() == 1 ? "is " : "are ", conditions(), "."));
    }
    const FoldChoice choice = {distance_.crossvalidated, request_.folds(),
                               !request_.keep_unbalanced(), request_.seed()};
    double cells = 0;
    for (const eeg::Participant& participant : selection_.participants) {
      if (participant.trials.empty()) {
        return BadInput("Participant ", Quoted(participant.id), " has no trial of the conditions ",
                        "chosen. Leave this participant out.");
      }
      cells += 1.0 * conditions() * std::max<int64_t>(choice.folds, std::ssize(participant.runs));
      RETURN_IF_ERROR(context.RequireMemory(cells * sizeof(int), "Counting the folds' trials"));
      plans_.push_back(TrialFolds::Of(participant, conditions(), choice));
      if (distance_.crossvalidated && !request_.has_folds() && !plans_.back().are_runs) {
        RETURN_IF_ERROR(RefuseBlocks(participant));
      }
      const int64_t channels = std::ssize(participant.channels), times = selection_.time.size();
      most_channels_ = std::max(most_channels_, channels);
      workspace_bytes_ = std::max(
          workspace_bytes_,
          Patterns::Bytes(plans_.back(), channels, times) +
              PatternDistanceBytes(conditions(), channels, times, request_.cross_temporal()));
    }
    if (!distance_.crossvalidated || std::ranges::any_of(plans_, HasPairAcrossFolds)) {
      return absl::OkStatus();
    }
    return BadInput("Crossnobis needs a fold with trials of two conditions, and trials of both ",
                    "outside it. No participant has one. ",
                    plans_[0].are_runs
                        ? absl::StrCat("The folds are the runs, such as ",
                                       QuotedList(selection_.participants[0].runs),
                                       ". Name others with --run-column, or give --folds.")
                        : "With one trial of a condition, use another --distance.");
  }

  int64_t TrialsLeftOut() const {
    int64_t trials = 0;
    for (size_t i = 0; i < plans_.size(); ++i) {
      trials += std::ssize(selection_.participants[i].trials) - std::ssize(plans_[i].trials);
    }
    return trials;
  }

  bool IsBiasedByCounts() const {
    return !distance_.crossvalidated && std::ranges::any_of(plans_, [](const TrialFolds& plan) {
      std::set<int> counts(plan.in_condition.begin(), plan.in_condition.end());
      counts.erase(0);
      return counts.size() > 1;
    });
  }

  v1::Dimension PairDimension() const {
    v1::Dimension pairs = MakePairDimension(conditions(), selection_.conditions);
    if (!IsBiasedByCounts()) return pairs;
    v1::Column& counts = *pairs.add_attributes();
    counts.set_name(kUnequalTrials);
    for (int condition = 0; condition < conditions(); ++condition) {
      double trials = 0;
      for (const TrialFolds& plan : plans_) trials += plan.in_condition[condition];
      counts.add_numbers(trials / std::ssize(plans_));
    }
    return pairs;
  }

  // A participant's numbers are their RDMs, and then 1 for each channel that is flat.
  absl::Status ComputeOne(int64_t index, std::span<double> numbers, Context& context) const {
    ASSIGN_OR_RETURN(
        const Patterns patterns,
        Patterns::Read(selection_, selection_.participants[index], plans_[index], noise_, context));
    std::ranges::fill(numbers.subspan(values()), 0);
    std::ranges::copy(patterns.flat, &numbers[values()]);
    return PatternDistances(patterns, plans_[index], distance_, request_.cross_temporal(),
                            numbers.first(values()), context);
  }

  absl::Status Compute(RdmOutputs& outputs, Context& context) {
    const int64_t stride = values() + most_channels_;
    int64_t most = 2 * int64_t{context.threads()};
    while (most > 1 && SharedBytes(most) + workspace_bytes_ > context.memory_budget()) most /= 2;
    Buffer<double> round;
    const auto compute = [&](ItemRange range) -> absl::StatusOr<std::string_view> {
      round.resize(range.size() * stride);
      std::vector<absl::Status> statuses(range.size());
      RETURN_IF_ERROR(ForEachWithWorkspace(
          range.size(), {kWhat, SharedBytes(range.size()), workspace_bytes_}, context,
          [] { return 0; },
          [&](int64_t own, int) {
            statuses[own] = ComputeOne(range.begin + own,
                                       std::span(round).subspan(own * stride, stride), context);
            context.Advance();
          }));
      for (const absl::Status& status : statuses) RETURN_IF_ERROR(status);
      return BytesOf<double>(round);
    };
    const auto collect = [&](ItemRange range, std::string_view bytes) {
      for (int64_t own = 0; own < range.size(); ++own) {
        const std::span<const double> numbers = NumbersIn<double>(bytes).subspan(own * stride);
        RETURN_IF_ERROR(outputs.Add(numbers.first(values())));
        const eeg::Participant& participant = selection_.participants[range.begin + own];
        for (size_t channel = 0; channel < participant.channels.size(); ++channel) {
          if (numbers[values() + channel] == 0) continue;
          flat_.push_back(
              absl::StrCat(participant.id, ": ", participant.channel_details[channel].name));
        }
      }
      return absl::OkStatus();
    };
    return RunSharded({.stage = "Computing participants' distances",
                       .items = std::ssize(plans_),
                       .most = most,
                       .compute = compute,
                       .collect = collect},
                      context);
  }

  std::string FoldMethods() const {
    if (!distance_.crossvalidated) return "";
    const auto dealt = std::ranges::find(plans_, false, &TrialFolds::are_runs);
    if (dealt == plans_.end()) return "Each run was left out in turn";
    return absl::StrCat(std::ranges::any_of(plans_, &TrialFolds::are_runs)
                            ? "Each run was left out in turn. Without two runs, each"
                            : "Each",
                        " condition's trials were dealt at random (seed ", request_.seed(),
                        ") into ", dealt->folds, " folds, each left out in turn");
  }

  std::string Methods() const {
    return Sentences(
        {absl::StrCat("For each participant (n = ", plans_.size(), "), the dissimilarity of each ",
                      "two of ", conditions(), " conditions was ", distance_.description,
                      " of their mean patterns over ", selection_.methods),
         TrialsLeftOut() > 0 ? absl::StrCat("Each condition gave as many trials as the rarest, ",
                                            "drawn at random (seed ", request_.seed(), ")")
                             : "",
         FoldMethods(),
         estimates_noise() ? absl::StrCat("The noise covariance was ", noise_->description,
                                          ", from the trials' residuals pooled over times")
                           : "",
         estimates_noise() && !std::ranges::all_of(plans_, HasResidualsInCells)
             ? "Where few conditions had two trials in one fold, each fold's was estimated from "
               "the "
               "other folds"
             : "",
         std::ranges::any_of(selection_.participants, HasSeveralTypes)
             ? "Each type of channel was first divided by its standard deviation"
             : "",
         request_.cross_temporal() ? "For a pair of times, the squared difference of two patterns "
                                     "was replaced by the product of their differences at the two"
                                   : ""});
  }

  void AddNotes(int64_t incomplete_rdms, v1::Result& result) const {
    result.mutable_notes()->Add(selection_.notes.begin(), selection_.notes.end());
    std::vector<std::string> absent;
    for (size_t i = 0; i < plans_.size(); ++i) {
      const std::string& id = selection_.participants[i].id;
      for (int condition = 0; condition < conditions(); ++condition) {
        if (plans_[i].in_condition[condition] > 0) continue;
        absent.push_back(absl::StrCat(id, ": ", selection_.conditions[condition]));
      }
    }
    const auto list = [&](std::string_view before, std::span<const std::string> names) {
      if (!names.empty()) result.add_notes(absl::StrCat(before, QuotedList(names, 20), "."));
    };
    list("Flat channels were left out: ", flat_);
    list("Conditions without a trial have no distances: ", absent);
    if (incomplete_rdms > 0) {
      result.add_notes(absl::StrCat(
          "Pairs are missing (NaN) from ", Counted(incomplete_rdms, "RDM"), ". A pair needs ",
          distance_.crossvalidated
              ? "a fold with trials of both conditions, and trials of both outside it. Where runs "
                "do not mix the conditions, give --folds."
          : distance_.centre    ? "trials of both conditions, whose patterns are not constant."
          : distance_.normalise ? "trials of both conditions, whose patterns are not zero."
                                : "trials of both conditions."));
    }
    if (IsBiasedByCounts()) {
      result.add_notes(
          absl::StrCat("The conditions have unequal numbers of trials, and the ", distance_.name,
                       " distance is larger for those with fewer, even in pure noise. Leave out "
                       "--keep-unbalanced."));
    }
    if (const int64_t left_out = TrialsLeftOut(); left_out > 0) {
      int64_t used = 0;
      for (const TrialFolds& plan : plans_) used += std::ssize(plan.trials);
      result.add_notes(absl::StrCat(
          "So that no condition is noisier than another, each gave as many trials as the "
          "participant's rarest, which left out ",
          left_out, " of ", used + left_out,
          ". To use more, choose conditions with --condition, or give --keep-unbalanced."));
    }
  }

  const v1::ComputeNeuralRdmsRequest& request_;
  const Distance& distance_;
  const eeg::Selection& selection_;
  const NoiseModel* noise_ = nullptr;
  TimeAxes axes_;
  std::vector<TrialFolds> plans_;
  int64_t most_channels_ = 0;
  double workspace_bytes_ = 0;
  std::vector<std::string> flat_;
};

}  // namespace

absl::StatusOr<v1::Result> RdmsFromEpochs(const v1::ComputeNeuralRdmsRequest& request,
                                          Context& context) {
  const Distance& distance =
      Chosen(kDistances, request.distance() ? request.distance() : v1::DISTANCE_CROSSNOBIS);
  RETURN_IF_ERROR(CheckChoices(request, distance));
  ASSIGN_OR_RETURN(const eeg::Selection selection, eeg::SelectTrials(eeg::ChoiceOf(request)));
  return EpochRdms(request, distance, selection).Run(context);
}

}  // namespace likeness::statistics
