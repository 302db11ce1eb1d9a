#include "services/studies/plan/planner.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/api/fill_in.h"
#include "common/data/digest.h"
#include "common/errors/wording.h"
#include "likeness/v1/formats.pb.h"
#include "services/studies/plan/keys.h"
#include "services/studies/plan/step_syntax.h"

namespace likeness::studies {
namespace {

constexpr size_t kMostSteps = 2000;
constexpr int kLongestChain = 100;
constexpr size_t kLongestWord = 1000;

// "models.mat:Models" is a path and a variable.
std::pair<std::string, std::string> SplitVariable(const std::string& word) {
  const size_t colon = word.rfind(':');
  if (colon == word.npos || word.find('.') > colon || word.find('/', colon) != word.npos) {
    return {word, ""};
  }
  return {word.substr(0, colon), word.substr(colon + 1)};
}

Message& NewValue(Message& message, const FieldDescriptor& field) {
  return field.is_repeated() ? *message.GetReflection()->AddMessage(&message, &field)
                             : *message.GetReflection()->MutableMessage(&message, &field);
}

class Planner {
 public:
  Planner(const Uploads* uploads, Plan& plan) : uploads_(uploads), plan_(plan) {}

  void AddAll(const std::vector<Node>& steps) {
    for (const Node& step : steps) {
      if (!named_.try_emplace(step.key, &step).second) {
        plan_.faults.Passes(
            BadNode(step, "the short form has a step ", Quoted(step.key), ". Rename this one."));
      }
      plan_.step_names.push_back(step.key);
    }
    for (const Node& step : steps) {
      if (!plan_.faults.full()) plan_.faults.Passes(AddNamed(step.key, step).status());
    }
  }

 private:
  // These three return the step's place in the plan.
  absl::StatusOr<int> AddNamed(const std::string& name, const Node& mention) {
    if (const auto found = added_.find(name); found != added_.end()) return found->second;
    if (const auto first = std::ranges::find(adding_, name); first != adding_.end()) {
      return BadNode(mention, "the steps ", QuotedList({first, adding_.end()}),
                     " need each other in a cycle. If ", Quoted(name),
                     " means a file or a model here, rename that step.");
    }
    const Node& node = *named_.at(name);
    for (const std::string_view key : {kOutputKey, kLabelKey}) {
      if (const Node* entry = node.Find(key)) {
        return BadNode(*entry, Quoted(key), " is for a nested step. A named one goes by its name, ",
                       "and STEP.OUTPUT picks one of its outputs.");
      }
    }
    adding_.push_back(name);
    const absl::StatusOr<int> index = AddStep(node, name);
    adding_.pop_back();
    return added_[name] = index;
  }

  absl::StatusOr<int> AddStep(const Node& node, const std::string& label,
                              v1::Content wanted = v1::CONTENT_UNSPECIFIED) {
    RETURN_IF_ERROR(Expect(node, Node::kMapping, kStepExample));
    if (label.size() > kLongestWord) return TooLong(node);
    const absl::Cleanup leave = [&] { --chain_; };
    if (++chain_ > kLongestChain) {
      return BadNode(node, "more than ", kLongestChain, " steps wait for one another here.");
    }
    Step step{.labels = {label}, .line = node.line};
    for (const Node& command : node.children) {
      if (command.key == kOutputKey || command.key == kLabelKey) continue;
      if (step.request) {
        return BadNode(command, "a step has one command, and this has ", Quoted(step.command()),
                       ". If ", Quoted(command.key), " is a field of that, indent it further.");
      }
      ASSIGN_OR_RETURN(const MethodDescriptor* method, MethodFor(command));
      step.request = NewRequest(*method);
      const FieldDescriptor* heat_maps = method->input_type()->FindFieldByName("heat_maps");
      if (heat_maps) RETURN_IF_ERROR(SetFromText(*step.request, *heat_maps, "true"));
      auto* import = google::protobuf::DynamicCastMessage<v1::ImportRequest>(step.request.get());
      if (import) import->set_content(wanted);
      const Node* outer_stimuli = std::exchange(stimuli_, command.Find("stimuli"));
      Note(Fill(command, *step.request, step), step);
      stimuli_ = outer_stimuli;
    }
    if (!step.request) return BadNode(node, "a step needs a command, as in ", kStepExample, ".");
    return Keep(std::move(step));
  }

  // The step stays in the plan, so that its other fields and its inputs are still checked.
  void Note(const absl::Status& status, Step& step) { step.broken |= !plan_.faults.Passes(status); }

  // Checks the step's fields. Equal steps become one.
  absl::StatusOr<int> Keep(Step step) {
    // Until its step has run, a link stands in its field for the digest to come.
    for (const Link& link : step.links)
      link.input->set_digest(absl::StrCat(link.step, ".", link.output));
    const std::unique_ptr<Message> complete(step.request->New());
    complete->CopyFrom(*step.request);
    if (const absl::Status status = ApplyFieldRules(*complete); !status.ok() && !step.broken) {
      Note(BadNode({.line = step.LineOf(status)}, "in ", Quoted(step.command()), ", ",
                   status.message()),
           step);
    }
    std::string identity =
        absl::StrCat(step.command(), step.broken ? "!" : " ", complete->SerializeAsString());
    for (const auto& [path, line] : step.field_lines) absl::StrAppend(&identity, "\n", path);

    const auto [kept, is_new] = identities_.try_emplace(DigestOf(identity), plan_.steps.size());
    if (!is_new) {
      std::vector<std::string>& labels = plan_.steps[kept->second].labels;
      if (!std::ranges::count(labels, step.labels[0])) labels.push_back(step.labels[0]);
    } else if (plan_.steps.size() == kMostSteps) {
      return BadNode({.line = step.line}, "a study may have at most ", kMostSteps, " steps.");
    } else {
      plan_.steps.push_back(std::move(step));
    }
    return kept->second;
  }

  absl::Status Fill(const Node& fields, Message& message, Step& step) {
    RETURN_IF_ERROR(Expect(fields, Node::kMapping, "{field: value}"));
    std::map<const FieldDescriptor*, int> lines;
    for (const Node& entry : fields.children) {
      Note(FillField(entry, fields.key, message, lines, step), step);
    }
    return absl::OkStatus();
  }

  absl::Status FillField(const Node& entry, const std::string& owner, Message& message,
                         std::map<const FieldDescriptor*, int>& lines, Step& step) {
    const google::protobuf::Descriptor& type = *message.GetDescriptor();
    const FieldDescriptor* field = FieldWithKey(type, entry.key);
    if (!field) return UnknownKey(entry, Quoted(owner), KeysOf(type));
    if (const auto [earlier, is_new] = lines.try_emplace(field, entry.line); !is_new) {
      return BadNode(entry, Quoted(field->name()), " is also given on line ", earlier->second,
                     ". Remove one.");
    }
    step.field_lines.emplace(field->name(), entry.line);
    return field->is_repeated() ? SetEach(entry, message, *field, step)
                                : Set(entry, message, *field, step, "");
  }

  absl::Status SetEach(const Node& entry, Message& message, const FieldDescriptor& field,
                       Step& step) {
    const bool labelled = IsInput(field) && entry.kind == Node::kMapping && !IsStep(entry);
    const std::span<const Node> items = labelled ? entry.children : ItemsOf(entry);
    std::set<std::string_view> seen;
    std::map<std::string, int> uses;
    for (const Node& item : items) ++uses[SubjectOf(item)];
    for (size_t i = 0; i < items.size(); ++i) {
      const Node& item = items[i];
      const std::string& called = labelled ? item.key : item.text;
      if (IsInput(field) && !called.empty() && !seen.insert(called).second) {
        return BadNode(item, Quoted(called), " occurs twice in ", Quoted(field.name()), ".");
      }
      step.field_lines.emplace(absl::StrCat(field.name(), "[", i, "]"), item.line);
      std::string subject = SubjectOf(item);
      if (subject.empty() || uses[subject] > 1) subject = absl::StrCat(step.labels[0], " ", i + 1);
      if (item.kind != Node::kMapping) subject.clear();
      Note(Set(item, message, field, step, labelled ? item.key : subject), step);
    }
    return absl::OkStatus();
  }

  // Sets a field, or adds to a repeated one. `label` is for an Input, and may be empty.
  absl::Status Set(const Node& value, Message& message, const FieldDescriptor& field, Step& step,
                   const std::string& label) {
    if (value.text.size() > kLongestWord || label.size() > kLongestWord) return TooLong(value);
    if (value.text == kFillIn) {
      return BadNode(value, Quoted(value.key.empty() ? field.name() : value.key),
                     " is still to be filled in. Replace ", kFillIn,
                     " as the comment above it says.");
    }
    if (IsInput(field)) {
      auto& input = google::protobuf::DownCastMessage<v1::Input>(NewValue(message, field));
      input.set_label(label);
      return value.kind == Node::kMapping ? SetToNestedStep(value, input, field, step)
                                          : SetToWord(value, input, RuleOf(field).content(), step);
    }
    const bool files = field.message_type() == v1::File::descriptor();
    if (field.message_type() && !files) return Fill(value, NewValue(message, field), step);
    RETURN_IF_ERROR(Expect(value, Node::kText, ""));
    if (!files) {
      return Within(absl::StrCat("line ", value.line), SetFromText(message, field, value.text));
    }
    const v1::StudyUpload* upload = FindUpload(value.text);
    if (!upload) return BadNode(value, "there is no ", Quoted(value.text), " beside the study.");
    for (const v1::File& file : upload->files()) NewValue(message, field).CopyFrom(file);
    plan_.needed_paths.insert(value.text);
    if (!uploads_) NewValue(message, field);  // Stands in for the files to come.
    return absl::OkStatus();
  }

  absl::Status SetToNestedStep(const Node& value, v1::Input& input, const FieldDescriptor& field,
                               Step& step) {
    const Node* output = value.Find(kOutputKey);
    if (output) RETURN_IF_ERROR(Expect(*output, Node::kText, ""));
    if (const Node* label = value.Find(kLabelKey)) {
      RETURN_IF_ERROR(Expect(*label, Node::kText, ""));
      input.set_label(label->text);
    }
    // Features are of the model that their step is about. Other inputs go by their field.
    const v1::Content content = RuleOf(field).content();
    if (input.label().empty()) {
      input.set_label(content == v1::CONTENT_FEATURES ? step.labels[0] : field.name());
    }
    ASSIGN_OR_RETURN(const int index, AddStep(value, input.label(), content));
    step.links.push_back({&input, index, output ? output->text : "", value.line});
    return absl::OkStatus();
  }

  absl::Status SetToWord(const Node& value, v1::Input& input, v1::Content content, Step& step) {
    RETURN_IF_ERROR(Expect(value, Node::kText, ""));
    const std::string& word = value.text;
    if (input.label().empty()) input.set_label(word);
    const auto link = [&](const absl::StatusOr<int>& index, const std::string& output = "") {
      if (index.ok()) step.links.push_back({&input, *index, output, value.line});
      return index.status();
    };
    if (NamesAnotherStep(word)) return link(AddNamed(word, value));
    // A file comes before STEP.OUTPUT, so that a step "people" does not hide people.mat.
    const auto [path, variable] = SplitVariable(word);
    if (const v1::StudyUpload* upload = FindUpload(path); upload && uploads_) {
      return link(AddImport(*upload, variable, content, value));
    }
    for (size_t dot = word.size(); dot-- > 0;) {
      if (word[dot] != '.' || !NamesAnotherStep(word.substr(0, dot))) continue;
      if (!uploads_) return absl::OkStatus();
      return link(AddNamed(word.substr(0, dot), value), word.substr(dot + 1));
    }
    if (content != v1::CONTENT_MODEL) plan_.needed_paths.insert(path);
    input.set_name(word);
    plan_.stored_names.push_back({word, content, value.line});
    return absl::OkStatus();
  }

  absl::StatusOr<int> AddImport(const v1::StudyUpload& upload, const std::string& variable,
                                v1::Content content, const Node& word) {
    const bool is_array = content == v1::CONTENT_RDMS || content == v1::CONTENT_FEATURES;
    const auto found = imports_.find({word.text, content});
    if (found != imports_.end() && !is_array) {
      return found->second;
    }
    if (upload.files().empty()) return BadNode(word, Quoted(word.text), " is an empty folder.");
    auto request = std::make_unique<v1::ImportRequest>();
    request->set_content(content);
    *request->mutable_files() = upload.files();
    request->set_variable(variable);
    if (content == v1::CONTENT_MODEL) request->set_source(upload.path());
    if (content == v1::CONTENT_RECORDING || content == v1::CONTENT_EPOCHS) {
      const std::filesystem::path path = upload.path();
      const bool names_folder = path.has_filename() && !path.has_extension();
      request->set_source((names_folder ? path : path.parent_path()).filename().native());
    }
    Step step = {{word.text}, word.line, std::move(request)};
    if (is_array && stimuli_) {
      const FieldDescriptor* expected = step.request->GetDescriptor()->FindFieldByNumber(
          v1::ImportRequest::kExpectedStimuliFieldNumber);
      Note(Set(*stimuli_, *step.request, *expected, step,
               stimuli_->kind == Node::kMapping ? stimuli_->key : ""),
           step);
    }
    ASSIGN_OR_RETURN(const int index, Keep(std::move(step)));
    return imports_[{word.text, content}] = index;
  }

  // Within the step "pixels", the word means the model.
  bool NamesAnotherStep(const std::string& word) const {
    return named_.contains(word) && word != adding_.back();
  }

  // Before the uploads are known, every path gets an empty one.
  const v1::StudyUpload* FindUpload(const std::string& path) {
    plan_.paths.insert(path);
    if (!uploads_) return &v1::StudyUpload::default_instance();
    const auto found = std::ranges::find(*uploads_, path, &v1::StudyUpload::path);
    return found == uploads_->end() ? nullptr : &*found;
  }

  static absl::Status TooLong(const Node& node) {
    return BadNode(node, "a name or value may have at most ", kLongestWord, " bytes.");
  }

  const Uploads* const uploads_;
  Plan& plan_;
  std::map<std::string, const Node*> named_;
  std::map<std::string, absl::StatusOr<int>> added_;
  std::vector<std::string> adding_;  // The named steps being added, outermost first.
  int chain_ = 0;
  const Node* stimuli_ = nullptr;  // Of the step being filled. They settle its files' layouts.
  std::map<std::string, int> identities_;
  std::map<std::pair<std::string, v1::Content>, int> imports_;
};

}  // namespace

void AddSteps(const std::vector<Node>& steps, const Uploads* uploads, Plan& plan) {
  Planner(uploads, plan).AddAll(steps);
}

}  // namespace likeness::studies
