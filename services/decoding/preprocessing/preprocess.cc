#include "services/decoding/preprocessing/preprocess.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_join.h"
#include "common/compute/sharding.h"
#include "common/data/columns.h"
#include "common/data/table_builder.h"
#include "common/eeg/layout.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "common/jobs/rehearsal.h"
#include "services/decoding/preprocessing/accounts.h"
#include "services/decoding/preprocessing/assembly.h"
#include "services/decoding/preprocessing/methods.h"

namespace likeness::decoding::preprocessing {
namespace {

// The participants' tables one below the other, and each note once, with whom it is about.
class Reports {
 public:
  void Add(const std::string& participant, const v1::Result& report) {
    for (const v1::Output& output : report.outputs()) {
      const v1::Table& table = output.data().table();
      if (RowCount(table) == 0) continue;
      const auto joined = std::ranges::find(outputs_, output.name(), &v1::Output::name);
      if (joined == outputs_.end()) {
        outputs_.push_back(output);
      } else {
        v1::Table& above = *joined->mutable_data()->mutable_table();
        AppendRows(*above.mutable_columns(), RowCount(above), table.columns(), RowCount(table));
      }
    }
    for (const std::string& text : report.notes()) {
      const auto note = std::ranges::find(notes_, text, &Note::text);
      (note == notes_.end() ? notes_.emplace_back(text) : *note)
          .participants.push_back(participant);
    }
  }

  // Of a column of the table of trials.
  int64_t Total(std::string_view column) const {
    const auto trials = std::ranges::find(outputs_, kTrialsOutput, &v1::Output::name);
    const auto& counts = FindColumn(trials->data().table().columns(), column)->numbers();
    return static_cast<int64_t>(std::accumulate(counts.begin(), counts.end(), 0.0));
  }

  void MoveTo(v1::Result& result) {
    std::ranges::stable_partition(outputs_, [](auto& o) { return o.name() == kTrialsOutput; });
    for (v1::Output& output : outputs_) *result.add_outputs() = std::move(output);
    for (const Note& note : notes_) {
      result.add_notes(absl::StrCat(QuotedList(note.participants, 20), ": ", note.text));
    }
  }

 private:
  struct Note {
    std::string text;
    std::vector<std::string> participants;
  };
  std::vector<v1::Output> outputs_;
  std::vector<Note> notes_;
};

std::string Dropped(const Reports& reports) {
  std::vector<std::string> counts;
  for (const DropRule& rule : kDropRules) {
    const int64_t count = reports.Total(rule.name);
    if (count > 0) counts.push_back(absl::StrCat(count, " by the rule \"", rule.name, "\""));
  }
  return absl::StrJoin(counts, ", ");
}

absl::StatusOr<std::string> Finding(const Plan& plan, const Reports& reports) {
  if (!plan.window) return "";
  const int64_t events = reports.Total("events"), kept = reports.Total("kept");
  if (kept == 0) {
    return BadInput("Every trial was dropped: ", Dropped(reports),
                    ". Check --tmin and --tmax (which are in seconds) and --reject.");
  }
  if (kept == events) return absl::StrCat("Kept ", Counted(kept, "trial"), ", and dropped none.");
  return absl::StrCat("Kept ", Counted(kept, "trial"), ", and dropped ",
                      Percent(1 - 1.0 * kept / events), ": ", Dropped(reports), ".");
}

// Each is described in the plan, whatever its samples.
absl::Status CheckRoomForTrials(const v1::PreprocessRequest& request, const Context& context) {
  constexpr double kBytesOfATrial = 400;
  int64_t trials = 0;
  for (const auto* inputs : {&request.recordings(), &request.epochs()}) {
    for (const v1::Input& input : *inputs) {
      const v1::Array& array = input.value().array();
      if (eeg::CheckEpochs(array).ok()) trials += array.dimensions(0).size();
    }
  }
  return context.RequireMemory(trials * kBytesOfATrial, "Describing " + Counted(trials, "trial"));
}

absl::StatusOr<v1::Result> StandIn(const Plan& plan, Rehearsal& rehearsal, Context& context) {
  rehearsal.StandIn();
  rehearsal.Omit(
      "No sample was read, so flat channels, rejected trials and ICA's components are not known.");
  Assembly assembly(plan, context);
  Reports reports;
  for (const Subject& subject : plan.cohort.participants) {
    const absl::StatusOr<Share> share = OutlineShare(plan, subject, context);
    RETURN_IF_ERROR(Within("Participant " + Quoted(subject.id), share.status()));
    reports.Add(subject.id, share->report);
    if (plan.window) RETURN_IF_ERROR(assembly.Add(subject, *share));
  }
  RETURN_IF_ERROR(Finding(plan, reports).status());
  ASSIGN_OR_RETURN(const v1::Array outline, assembly.Finish());
  v1::Result result;
  ASSIGN_OR_RETURN(*result.add_outputs()->mutable_data()->mutable_array(),
                   StandInArray({outline.dimensions().begin(), outline.dimensions().end()},
                                DescribeSteps(plan), context));
  reports.MoveTo(result);
  return result;
}

}  // namespace

absl::StatusOr<v1::Result> Preprocess(const v1::PreprocessRequest& request, Context& context) {
  RETURN_IF_ERROR(CheckRoomForTrials(request, context));
  ASSIGN_OR_RETURN(const Plan plan, MakePlan(request));
  const std::vector<Subject>& participants = plan.cohort.participants;
  if (plan.window) {
    RETURN_IF_ERROR(CheckRowCount(std::ssize(participants) * std::ssize(plan.conditions.names),
                                  "pairs of a participant and a condition"));
  }
  if (Rehearsal* rehearsal = Rehearsal::Of(context)) return StandIn(plan, *rehearsal, context);
  Assembly assembly(plan, context);
  Reports reports;
  Buffer<float> packed;
  const auto compute = [&](ItemRange range) -> absl::StatusOr<std::string_view> {
    packed = Buffer<float>();
    auto share = ComputeShare(plan, range.begin, context);
    RETURN_IF_ERROR(Within("Participant " + Quoted(participants[range.begin].id), share.status()));
    packed = *std::move(share);
    context.Advance();
    return BytesOf<float>(packed);
  };
  const auto collect = [&](ItemRange range, std::string_view bytes) -> absl::Status {
    ASSIGN_OR_RETURN(const Share share, Share::Parse(bytes));
    reports.Add(participants[range.begin].id, share.report);
    return assembly.Add(participants[range.begin], share);
  };
  RETURN_IF_ERROR(RunSharded({.stage = "Preprocessing participants",
                              .items = std::ssize(participants),
                              .most = 1,
                              .compute = compute,
                              .collect = collect},
                             context));

  v1::Result result;
  ASSIGN_OR_RETURN(*result.mutable_finding(), Finding(plan, reports));
  v1::Output& main = *result.add_outputs();
  main.set_title(plan.window ? "Epochs" : "Recording");
  ASSIGN_OR_RETURN(*main.mutable_data()->mutable_array(), assembly.Finish());
  result.set_methods(DescribeSteps(plan));
  result.mutable_notes()->Add(plan.notes.begin(), plan.notes.end());
  reports.MoveTo(result);
  return result;
}

}  // namespace likeness::decoding::preprocessing
