#include "services/studies/plan/run_steps.h"

#include <deque>

#include "common/errors/wording.h"
#include "common/jobs/rehearsal.h"

namespace likeness::studies {
namespace {

absl::Status Connect(const Step& step, const Link& link, const v1::Result& source) {
  std::vector<std::string> names;
  for (const v1::Output& output : source.outputs()) {
    if (output.name() == link.output) {
      link.input->set_digest(output.digest());
      return absl::OkStatus();
    }
    if (!output.name().empty()) names.push_back(output.name());
  }
  const std::string nearest = DidYouMean(link.output, names);
  const absl::Status missing =
      BadInput("the ", step.command(), " step read here has no ",
               link.output.empty() ? "main output" : "output " + Quoted(link.output), ".", nearest,
               names.empty() ? " It has only its main one: give the step's name alone."
                             : " STEP.OUTPUT picks one of " + QuotedList(names, 30) + ".");
  // A stand-in's notes say what was not checked, such as weights that may hold these layers.
  const bool may_come = step.command() == "embed" && IsStandIn(source) && !source.notes().empty() &&
                        (link.output == "logits" || link.output == "pooler");
  if (may_come)
    return CannotTell("Only the weights show whether there is a layer ", Quoted(link.output), ".");
  // A network's outputs are its layers, but an analysis has some only for certain numbers.
  if (!IsStandIn(source) || !nearest.empty() || link.output.empty() || step.command() == "embed") {
    return missing;
  }
  return CannotTell("On stand-ins, ", missing.message());
}

// A mistyped name is thus reported at once, and not after the steps before it.
absl::Status FindStoredNames(Plan& plan, Subjobs& jobs, OnFault on_fault,
                             std::set<std::string>& missing) {
  for (const StoredName& word : plan.stored_names) {
    absl::Status status = jobs.Find(word.name, word.content);
    if (status.ok()) continue;
    if (absl::IsNotFound(status) && word.content != v1::CONTENT_MODEL) {
      status = absl::NotFoundError(
          absl::StrCat(Quoted(word.name), " is neither a step nor a file beside the study.",
                       DidYouMean(word.name, plan.step_names), " ", status.message()));
    }
    missing.insert(word.name);
    RETURN_IF_ERROR(on_fault({word.line, "", status}));
  }
  return absl::OkStatus();
}

bool CanStart(const Step& step, const std::set<std::string>& missing) {
  const auto find = [&](const v1::Input& input, const FieldDescriptor&) {
    return missing.contains(input.name()) ? absl::NotFoundError("") : absl::OkStatus();
  };
  return !step.broken && ForEachInput(*step.request, find).ok();
}

// Fills in the links as it goes. If `all_layers` is given, a link to every output of a step puts
// their names there, and what depends on it is left undone.
absl::StatusOr<std::vector<v1::Result>> RunPlan(Plan& plan, int at_once, Subjobs& jobs,
                                                OnFault on_fault, LayerNames* all_layers) {
  for (const Fault& fault : plan.faults.all()) RETURN_IF_ERROR(on_fault(fault));
  std::set<std::string> missing;
  RETURN_IF_ERROR(FindStoredNames(plan, jobs, on_fault, missing));
  const int count = plan.steps.size();
  std::vector<v1::Result> results(count);
  std::vector<std::vector<std::pair<int, const Link*>>> readers(count);
  std::vector<int> unfilled(count);
  std::deque<std::pair<int, absl::StatusOr<std::string>>> running;
  std::deque<int> ready;

  for (int index = 0; index < count; ++index) {
    for (const Link& link : plan.steps[index].links) readers[link.step].emplace_back(index, &link);
    unfilled[index] = plan.steps[index].links.size() + !CanStart(plan.steps[index], missing);
    if (unfilled[index] == 0) ready.push_back(index);
  }
  for (; !ready.empty() || !running.empty(); running.pop_front()) {
    for (; !ready.empty() && std::ssize(running) < at_once; ready.pop_front()) {
      const absl::StatusOr<std::string> operation = jobs.Start(*plan.steps[ready.front()].request);
      // A refusal is not kept waiting behind the steps that run.
      running.emplace(operation.ok() ? running.end() : running.begin(), ready.front(), operation);
    }
    const auto& [index, operation] = running.front();
    const Step& step = plan.steps[index];
    absl::StatusOr<v1::Result> result =
        operation.ok() ? jobs.Wait(*operation, step.Name()) : operation.status();
    if (!result.ok()) {
      RETURN_IF_ERROR(on_fault({step.LineOf(result.status()), step.Name(), result.status()}));
      continue;
    }
    results[index] = *std::move(result);
    for (const auto& [reader, link] : readers[index]) {
      if (all_layers && link->output == kEveryOutput) {
        for (const v1::Output& output : results[index].outputs()) {
          (*all_layers)[link->input->label()].push_back(output.name());
        }
      } else if (const absl::Status found = Connect(step, *link, results[index]); !found.ok()) {
        RETURN_IF_ERROR(on_fault({link->line, "", found}));
      } else if (--unfilled[reader] == 0) {
        ready.push_back(reader);
      }
    }
  }
  return results;
}

void MarkAsComputed(const std::set<std::string>& keys, FinishedStudy& study) {
  for (v1::Result& result : study.results) {
    if (keys.contains(result.provenance().key())) result.set_cached(false);
  }
}

}  // namespace

absl::StatusOr<FinishedStudy> TrySteps(const v1::RunStudyRequest& request, int at_once,
                                       Subjobs& jobs, OnFault on_fault) {
  FinishedStudy study;
  LayerNames all_layers;
  const auto plan_and_run = [&](LayerNames* found) {
    study.plan = DraftPlan(request.study(), request.file_name(), &request.uploads(), all_layers);
    ASSIGN_OR_RETURN(study.results, RunPlan(study.plan, at_once, jobs, on_fault, found));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(plan_and_run(&all_layers));
  if (all_layers.empty()) return study;

  // The second time round, the first time's results are reused.
  std::set<std::string> computed;
  for (const v1::Result& result : study.results) {
    if (!result.cached()) computed.insert(result.provenance().key());
  }
  RETURN_IF_ERROR(plan_and_run(nullptr));
  MarkAsComputed(computed, study);
  return study;
}

absl::StatusOr<FinishedStudy> RunSteps(const v1::RunStudyRequest& request, int at_once,
                                       Subjobs& jobs, const std::set<std::string>& computed) {
  const auto stop = [&](const Fault& fault) { return Refusal(request.file_name(), {&fault, 1}); };
  ASSIGN_OR_RETURN(FinishedStudy study, TrySteps(request, at_once, jobs, stop));
  MarkAsComputed(computed, study);
  return study;
}

}  // namespace likeness::studies
