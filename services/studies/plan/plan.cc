#include "services/studies/plan/plan.h"

#include <algorithm>

#include "common/errors/wording.h"
#include "likeness/v1/formats.pb.h"
#include "services/studies/plan/keys.h"
#include "services/studies/plan/planner.h"
#include "services/studies/plan/step_syntax.h"
#include "services/studies/plan/yaml_tree.h"

namespace likeness::studies {
namespace {

// A stored name is read before any step runs, so it would give an earlier run's data.
absl::Status RefuseNamesThatStepsWrite(const Plan& plan) {
  for (const Step& step : plan.steps) {
    const std::string name = CommonField(*step.request, "name");
    const auto* import =
        google::protobuf::DynamicCastMessage<v1::ImportRequest>(step.request.get());
    for (const StoredName& word : plan.stored_names) {
      // Names are kept apart by kind, and few steps make stimuli or a model.
      const bool makes_it = import ? import->content() == word.content
                                   : word.content == v1::CONTENT_MODEL &&
                                         (step.command() == "add" || step.command() == "fine-tune");
      const bool imported_only =
          word.content == v1::CONTENT_STIMULI || word.content == v1::CONTENT_MODEL;
      if (name.empty() || (imported_only && !makes_it) ||
          (word.name != name && !word.name.starts_with(name + "."))) {
        continue;
      }
      return BadNode({.line = word.line}, Quoted(word.name), " is stored by the step on line ",
                     step.line, ". Write that step's own name, ", Quoted(step.labels[0]),
                     ", to read its result.");
    }
  }
  return absl::OkStatus();
}

absl::Status ReadStudy(std::string_view text, const Uploads* uploads, const LayerNames& all_layers,
                       Plan& plan) {
  ASSIGN_OR_RETURN(const Node study, ParseYaml(text));
  if (study.kind != Node::kMapping) {
    return BadNode(study, "a study is made of lines such as data: people.mat");
  }
  std::vector<std::string> keys = ShorthandKeys();
  keys.insert(keys.begin(), {"title", "description", "steps"});
  for (const Node& entry : study.children) {
    if (!std::ranges::count(keys, entry.key))
      plan.faults.Passes(UnknownKey(entry, "a study", keys));
    if (entry.key != "title" && entry.key != "description") continue;
    plan.faults.Passes(Expect(entry, Node::kText, ""));
    (entry.key == "title" ? plan.title : plan.description) = entry.text;
  }
  // What a misspelt key was meant to give would be missed everywhere below.
  if (!plan.faults.all().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::vector<Node> steps, ExpandShorthand(study, all_layers, plan.faults));
  if (const Node* written = study.Find("steps")) {
    RETURN_IF_ERROR(Expect(*written, Node::kMapping, absl::StrCat("NAME: ", kStepExample)));
    steps.insert(steps.end(), written->children.begin(), written->children.end());
  }
  if (steps.empty() && plan.faults.all().empty()) {
    return BadNode(study, "the study does nothing. Give \"data\" and \"models\", or \"steps\".");
  }
  AddSteps(steps, uploads, plan);
  // Before the uploads are known, a file looks like a stored name.
  return uploads ? RefuseNamesThatStepsWrite(plan) : absl::OkStatus();
}

}  // namespace

std::string_view Step::command() const {
  return RuleOf(MethodTaking(*request->GetDescriptor())).command();
}

std::string Step::Name() const {
  return labels[0] == command() ? labels[0] : absl::StrCat(command(), " ", labels[0]);
}

int Step::LineOf(const absl::Status& failure) const {
  const auto field = field_lines.find(FieldAtFault(failure));
  return field == field_lines.end() ? line : field->second;
}

Plan DraftPlan(std::string_view study, std::string_view file_name, const Uploads* uploads,
               const LayerNames& all_layers) {
  Plan plan{.file_name = std::string(file_name), .title = std::string(file_name)};
  plan.faults.Passes(ReadStudy(study, uploads, all_layers, plan));
  return plan;
}

absl::StatusOr<Plan> PlanStudy(std::string_view study, std::string_view file_name,
                               const Uploads* uploads, const LayerNames& all_layers) {
  Plan plan = DraftPlan(study, file_name, uploads, all_layers);
  RETURN_IF_ERROR(Refusal(file_name, plan.faults.all()));
  return plan;
}

}  // namespace likeness::studies
