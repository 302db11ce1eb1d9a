#include "services/studies/plan/step_syntax.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "common/errors/wording.h"
#include "likeness/v1/studies.pb.h"
#include "services/studies/plan/keys.h"
#include "services/studies/plan/shorthand.h"

namespace likeness::studies {

absl::StatusOr<const MethodDescriptor*> MethodFor(const Node& command) {
  std::vector<std::string> commands;
  for (const MethodDescriptor* method : JobMethods()) {
    if (method->input_type() == v1::RunStudyRequest::descriptor()) continue;
    if (RuleOf(*method).command() == command.key) return method;
    commands.push_back(RuleOf(*method).command());
  }
  return BadNode(command, Quoted(command.key), " is not a command.",
                 DidYouMean(command.key, commands), " A step is one of ",
                 QuotedList(commands, commands.size()), ", as in ", kStepExample, ".");
}

bool IsStep(const Node& mapping) {
  const auto belongs_to_step = [](const Node& entry) {
    return entry.key == kOutputKey || entry.key == kLabelKey || MethodFor(entry).ok();
  };
  return std::ranges::any_of(mapping.children, [&](const Node& entry) {
    return entry.kind == Node::kMapping && MethodFor(entry).ok() &&
           !std::ranges::all_of(entry.children, belongs_to_step);
  });
}

std::string SubjectOf(const Node& node) {
  if (node.kind != Node::kMapping) return node.text;
  if (const Node* label = node.Find(kLabelKey)) return label->text;
  for (const Node& command : node.children) {
    for (const char* key : {"attribute", "model", "features", "rdms", "rdm", "trials", "files"}) {
      const Node* source = command.Find(key);
      if (!source || !MethodFor(command).ok()) continue;
      std::vector<std::string> words = {SubjectOf(*source)};
      if (words[0].empty()) return "";
      if (const Node* operation = command.Find("operation")) {
        words.insert(words.begin(), operation->text);
      }
      if (const Node* output = node.Find(kOutputKey)) words.push_back(output->text);
      return absl::StrJoin(words, " ");
    }
  }
  return "";
}

}  // namespace likeness::studies
