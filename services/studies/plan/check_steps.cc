#include "services/studies/plan/check_steps.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "common/data/digest.h"
#include "common/data/kinds.h"
#include "common/data/table_builder.h"
#include "common/errors/wording.h"
#include "common/jobs/rehearsal.h"
#include "likeness/v1/statistics.pb.h"
#include "services/studies/plan/run_steps.h"

namespace likeness::studies {
namespace {

constexpr int kMostModelsTriedAlone = 50;

// Starts each job as a rehearsal.
class Rehearsals : public Subjobs {
 public:
  Rehearsals(Subjobs& jobs, Rehearsing kind) : jobs_(jobs), kind_(kind) {}

  absl::Status Find(const std::string& name, v1::Content content) override {
    return jobs_.Find(name, content);
  }

  absl::StatusOr<std::string> Start(const Message& request) override {
    const std::unique_ptr<Message> marked(request.New());
    marked->CopyFrom(request);
    MarkRequest(kind_, *marked);
    return jobs_.Start(*marked);
  }

  absl::StatusOr<v1::Result> Wait(const std::string& operation, std::string_view step) override {
    return jobs_.Wait(operation, absl::StrCat("Checking ", step));
  }

 private:
  Subjobs& jobs_;
  const Rehearsing kind_;
};

// A quota may be exceeded by the stand-ins alone, and a hub that is away may come back.
bool IsMistake(const absl::Status& status) {
  return IsBadInput(status) || absl::IsFailedPrecondition(status) ||
         absl::IsPermissionDenied(status) ||
         (absl::IsResourceExhausted(status) && absl::StrContains(status.message(), "of memory"));
}

bool HasRun(const v1::Result& result) { return result.has_provenance(); }

// `evaluate` waits for all of its models, and stops at the first that does not fit the data. Alone
// with the data, each shows its own mistakes.
absl::Status TryModelsAlone(const Step& step, Subjobs& jobs, OnFault on_fault) {
  const auto* whole = google::protobuf::DynamicCastMessage<v1::EvaluateRequest>(step.request.get());
  if (whole == nullptr || step.broken || whole->models_size() < 2) return absl::OkStatus();
  v1::EvaluateRequest alone = *whole;
  alone.clear_networks();
  alone.clear_partial();
  const auto is_at_hand = [&](const v1::Input& input, const FieldDescriptor& field) {
    if (input.has_name()) return jobs.Find(input.name(), RuleOf(field).content());
    return IsDigest(input.digest()) ? absl::OkStatus() : absl::NotFoundError("");
  };
  std::vector<Fault> faults;
  std::map<std::string, int> uses;
  for (int i = 0; i < std::min(whole->models_size(), kMostModelsTriedAlone); ++i) {
    alone.clear_models();
    *alone.add_models() = whole->models(i);
    if (!ForEachInput(alone, is_at_hand).ok()) continue;
    const absl::StatusOr<std::string> operation = jobs.Start(alone);
    const absl::Status status =
        operation.ok() ? jobs.Wait(*operation, step.Name()).status() : operation.status();
    if (absl::IsAborted(status)) return status;
    if (!IsMistake(status) || ++uses[std::string(status.message())] > 1) continue;
    faults.push_back(
        {step.LineOf(AtField(absl::StrCat("models[", i, "]"), status)), step.Name(), status});
  }
  for (Fault& fault : faults) {
    // What several models meet with is not the first one's doing.
    if (uses[std::string(fault.status.message())] > 1) fault.line = step.LineOf(fault.status);
    RETURN_IF_ERROR(on_fault(fault));
  }
  return absl::OkStatus();
}

struct CheckedStudy {
  FinishedStudy study;
  std::vector<Fault> mistakes, doubts;  // By line.
};

absl::StatusOr<CheckedStudy> Rehearse(const v1::RunStudyRequest& request, Rehearsing kind,
                                      int at_once, Context& context) {
  Rehearsals jobs(context.subjobs(), kind);
  Faults mistakes, doubts, of_models;
  const auto keep = [&](const Fault& fault) {
    RETURN_IF_ERROR(context.KeepGoing());
    if (absl::IsAborted(fault.status)) return fault.status;  // As in Subjobs::Wait.
    (IsMistake(fault.status) ? mistakes : doubts).Add(fault);
    return absl::OkStatus();
  };
  CheckedStudy checked;
  ASSIGN_OR_RETURN(checked.study, TrySteps(request, at_once, jobs, keep));
  for (size_t i = 0; i < checked.study.results.size() && !mistakes.all().empty(); ++i) {
    if (HasRun(checked.study.results[i])) continue;
    RETURN_IF_ERROR(TryModelsAlone(checked.study.plan.steps[i], jobs, [&](const Fault& fault) {
      of_models.Add(fault);
      return context.KeepGoing();
    }));
  }
  checked.mistakes.assign(of_models.all().begin(), of_models.all().end());
  std::ranges::copy_if(mistakes.all(), std::back_inserter(checked.mistakes), [&](const Fault& one) {
    return std::ranges::count(of_models.all(), one.status, &Fault::status) == 0;
  });
  checked.doubts.assign(doubts.all().begin(), doubts.all().end());
  std::ranges::stable_sort(checked.mistakes, {}, &Fault::line);
  return checked;
}

struct Row {
  int line;
  std::string step;
  std::string_view status;
  std::string message;
};

std::string Contents(const v1::Result& result) {
  return result.outputs_size() == 1 ? Summarise(result.outputs(0).data()) : "";
}

std::vector<Row> RowsOf(const CheckedStudy& checked) {
  std::vector<Row> rows;
  std::set<std::string> faulted;
  const auto add = [&](std::span<const Fault> faults, std::string_view status) {
    for (const Fault& fault : faults) {
      rows.push_back({fault.line, fault.step, status, std::string(fault.status.message())});
      faulted.insert(fault.step);
    }
  };
  add(checked.mistakes, "mistake");
  add(checked.doubts, "unchecked");
  for (size_t i = 0; i < checked.study.results.size(); ++i) {
    const Step& step = checked.study.plan.steps[i];
    const v1::Result& result = checked.study.results[i];
    if (!HasRun(result)) {
      if (faulted.contains(step.Name())) continue;
      rows.push_back({step.line, step.Name(), "unreached",
                      "The step's text has a mistake, or an input of it gave no result."});
    } else if (IsStandIn(result)) {
      rows.push_back({step.line, step.Name(), "rehearsed", Contents(result)});
      for (const std::string& note : result.notes()) {
        rows.push_back({step.line, step.Name(), "unchecked", note});
      }
    } else {
      const bool reads = step.command() == "import";
      rows.push_back({step.line, step.Name(), reads ? "read" : "computed", Contents(result)});
      if (!reads && step.request->GetDescriptor()->FindFieldByName("trials") == nullptr) continue;
      for (const std::string& note : result.notes()) {
        rows.push_back({step.line, step.Name(), "note", note});
      }
    }
  }
  std::ranges::stable_sort(rows, {}, &Row::line);
  return rows;
}

bool IsCostly(const Step& step) {
  const std::string service = ServiceOf(MethodTaking(*step.request->GetDescriptor()));
  return service != "store" && service != "statistics";
}

}  // namespace

absl::StatusOr<v1::Result> CheckSteps(const v1::RunStudyRequest& request, int at_once,
                                      Context& context) {
  if (!request.name().empty()) {
    return AtField("name", BadInput("name does not go with check, which stores no name."));
  }
  ASSIGN_OR_RETURN(const CheckedStudy checked,
                   Rehearse(request, Rehearsing::kFully, at_once, context));
  const std::vector<Row> rows = RowsOf(checked);
  v1::Result result;
  TableBuilder<Row> table(result, "", "The check of " + request.file_name(), rows);
  table.listing();
  table.Numbers("line", "Of the study file", [](const Row& row) { return row.line; });
  table.Texts("step", "Empty for a mistake in the text", [](const Row& row) { return row.step; });
  table.Texts("status", "mistake, unchecked, unreached, note, read, computed or rehearsed",
              [](const Row& row) { return std::string(row.status); });
  table.Texts("message", "What was found", [](const Row& row) { return row.message; });
  return result;
}

absl::StatusOr<std::set<std::string>> CheckBeforeRunning(const v1::RunStudyRequest& request,
                                                         int at_once, Context& context) {
  std::set<std::string> computed;
  ASSIGN_OR_RETURN(const Plan plan,
                   PlanStudy(request.study(), request.file_name(), &request.uploads()));
  if (std::ranges::none_of(plan.steps, IsCostly)) return computed;
  for (const StoredName& word : plan.stored_names) {
    // The run refuses it before any step.
    if (!context.subjobs().Find(word.name, word.content).ok()) return computed;
  }
  ASSIGN_OR_RETURN(const CheckedStudy checked,
                   Rehearse(request, Rehearsing::kBriefly, at_once, context));
  RETURN_IF_ERROR(Refusal(request.file_name(), checked.mistakes));
  // An import has run in full, so the run would only take as long again to fail as it did.
  for (const Step& step : checked.study.plan.steps) {
    const auto failure = std::ranges::find(checked.doubts, step.Name(), &Fault::step);
    if (step.command() == "import" && failure != checked.doubts.end() &&
        !absl::IsCancelled(failure->status)) {
      return Refusal(request.file_name(), {&*failure, 1});
    }
  }
  for (const v1::Result& result : checked.study.results) {
    if (!result.cached()) computed.insert(result.provenance().key());
  }
  return computed;
}

}  // namespace likeness::studies
