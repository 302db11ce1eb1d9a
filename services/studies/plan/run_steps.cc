#include "services/studies/plan/run_steps.h"

#include <algorithm>
#include <deque>

#include "common/errors/wording.h"

namespace likeness::studies {
namespace {

absl::Status InStep(const Plan& plan, const Step& step, const absl::Status& status) {
  const auto field = step.field_lines.find(FieldAtFault(status));
  const int line = field == step.field_lines.end() ? step.line : field->second;
  return AtField("study",
                 Within(absl::StrCat(plan.Place(line), ", step ", Quoted(step.Name())), status));
}

absl::Status Connect(const Plan& plan, const Link& link, const v1::Result& source) {
  std::vector<std::string> names;
  for (const v1::Output& output : source.outputs()) {
    if (output.name() == link.output) {
      link.input->set_digest(output.digest());
      return absl::OkStatus();
    }
    if (!output.name().empty()) names.push_back(output.name());
  }
  return AtField(
      "study",
      BadInput(plan.Place(link.line), ": the step ", Quoted(plan.steps[link.step].Name()),
               " has no ", link.output.empty() ? "main output" : "output " + Quoted(link.output),
               ".", DidYouMean(link.output, names),
               names.empty() ? " It has only its main one: give the step's name alone."
                             : " STEP.OUTPUT picks one of " + QuotedList(names, 30) + "."));
}

// A mistyped name is thus reported at once, and not after the steps before it.
absl::Status FindStoredNames(const Plan& plan, Subjobs& jobs) {
  for (const StoredName& word : plan.stored_names) {
    absl::Status status = jobs.Find(word.name, word.content);
    if (absl::IsNotFound(status) && word.content != v1::CONTENT_MODEL) {
      status = absl::NotFoundError(
          absl::StrCat(Quoted(word.name), " is neither a step nor a file beside the study.",
                       DidYouMean(word.name, plan.step_names), " ", status.message()));
    }
    RETURN_IF_ERROR(AtField("study", Within(plan.Place(word.line), status)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<v1::Result>> RunSteps(Plan& plan, Subjobs& jobs) {
  RETURN_IF_ERROR(FindStoredNames(plan, jobs));
  const int count = plan.steps.size();
  std::vector<v1::Result> results(count);
  std::vector<std::vector<std::pair<int, const Link*>>> readers(count);
  std::vector<int> unfilled(count);
  std::deque<std::pair<int, std::string>> running;
  const auto start = [&](int index) {
    const absl::StatusOr<std::string> operation = jobs.Start(*plan.steps[index].request);
    if (operation.ok()) running.emplace_back(index, *operation);
    return InStep(plan, plan.steps[index], operation.status());
  };

  for (int index = 0; index < count; ++index) {
    for (const Link& link : plan.steps[index].links) readers[link.step].emplace_back(index, &link);
    unfilled[index] = plan.steps[index].links.size();
    if (unfilled[index] == 0) RETURN_IF_ERROR(start(index));
  }
  for (; !running.empty(); running.pop_front()) {
    const auto& [index, operation] = running.front();
    absl::StatusOr<v1::Result> result = jobs.Wait(operation, plan.steps[index].Name());
    RETURN_IF_ERROR(InStep(plan, plan.steps[index], result.status()));
    results[index] = *std::move(result);
    for (const auto& [reader, link] : readers[index]) {
      RETURN_IF_ERROR(Connect(plan, *link, results[index]));
      if (--unfilled[reader] == 0) RETURN_IF_ERROR(start(reader));
    }
  }
  return results;
}

}  // namespace likeness::studies
