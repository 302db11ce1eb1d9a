#include "services/studies/service.h"

#include <algorithm>
#include <limits>

#include "common/errors/wording.h"
#include "services/studies/built_in/generation.h"
#include "services/studies/built_in/invert.h"
#include "services/studies/built_in/layer_rdms.h"
#include "services/studies/plan/check_steps.h"
#include "services/studies/plan/plan.h"
#include "services/studies/plan/run_steps.h"
#include "services/studies/report/report.h"

namespace likeness::studies {
namespace {

// This goes in the Result alone: the report's files are the same on every run.
void NoteReuse(const Plan& plan, std::span<const v1::Result> results, v1::Result& report) {
  std::vector<std::string> computed;
  std::vector<std::string> reused;
  for (size_t i = 0; i < results.size(); ++i) {
    (results[i].cached() ? reused : computed).push_back(plan.steps[i].Name());
  }
  if (reused.empty()) return;
  report.add_notes(computed.empty()
                       ? "Every step's result was reused; nothing was computed."
                       : absl::StrCat("Computed ", QuotedList(computed, computed.size()),
                                      "; reused ", QuotedList(reused), "."));
}

absl::StatusOr<v1::Result> RunStudy(const v1::RunStudyRequest& request, int at_once,
                                    Context& context) {
  if (request.check()) return CheckSteps(request, at_once, context);
  ASSIGN_OR_RETURN(const std::set<std::string> computed,
                   CheckBeforeRunning(request, at_once, context));
  ASSIGN_OR_RETURN(const FinishedStudy study,
                   RunSteps(request, at_once, context.subjobs(), computed));
  ASSIGN_OR_RETURN(v1::Result report,
                   WriteReport(request.study(), study.plan, study.results, context));
  NoteReuse(study.plan, study.results, report);
  return report;
}

absl::StatusOr<v1::CheckStudyResponse> CheckStudy(const v1::CheckStudyRequest& request) {
  v1::RunStudyRequest run;
  run.set_study(request.study());
  run.set_file_name(request.file_name());
  RETURN_IF_ERROR(ApplyFieldRules(run));
  const Plan plan = DraftPlan(run.study(), run.file_name(), nullptr);
  if (!request.despite_mistakes()) RETURN_IF_ERROR(Refusal(plan.file_name, plan.faults.all()));
  v1::CheckStudyResponse response;
  response.mutable_paths()->Assign(plan.paths.begin(), plan.paths.end());
  response.mutable_needed_paths()->Assign(plan.needed_paths.begin(), plan.needed_paths.end());
  return response;
}

// Steps that share a process share its threads, so more of them at once would only hold more
// memory.
int StepsAtOnce(StepsRun where, const Context& context) {
  constexpr int kThreadsOfAStep = 4;
  if (where == StepsRun::kOnOtherWorkers) return std::numeric_limits<int>::max();
  return std::max(1, context.threads() / kThreadsOfAStep);
}

template <typename Request>
Analysis MakeStudy(std::string_view precision, StepsRun where,
                   absl::StatusOr<v1::Result> (*run)(const Request&, int at_once, Context&)) {
  return MakeAnalysis<Request>(precision, [=](const Request& request, Context& context) {
    return run(request, StepsAtOnce(where, context), context);
  });
}

}  // namespace

Service MakeService(StepsRun where) {
  // A study's slot only waits for its steps.
  return {
      .analyses = {MakeStudy("", where, RunStudy), MakeStudy("float32", where, ComputeLayerRdms),
                   MakeStudy("float32", where, ComputeLayerSuppressionRdms),
                   MakeAnalysis<v1::InvertFacesRequest>("float32", InvertFaces),
                   MakeAnalysis<v1::TrainMapperRequest>("float32", TrainMapper),
                   MakeAnalysis<v1::GenerateFacesRequest>("float32", GenerateFaces),
                   MakeAnalysis<v1::CheckMapperRequest>("float32", CheckMapper),
                   MakeQuery<v1::CheckStudyRequest>(CheckStudy)},
      .slots = 4};
}

}  // namespace likeness::studies
