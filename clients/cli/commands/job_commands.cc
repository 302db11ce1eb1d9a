// Turns each job RPC into a command. Defaults and limits are shown here, and applied by the server.
#include "clients/cli/commands/job_commands.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/shorthands.h"
#include "clients/cli/connection/jobs.h"
#include "clients/cli/files/data_argument.h"
#include "clients/cli/files/inputs.h"
#include "clients/cli/results/json.h"
#include "clients/cli/terminal/text.h"
#include "common/data/table.h"
#include "common/errors/wording.h"
#include "likeness/v1/studies.pb.h"

namespace likeness::cli {
namespace {

using google::protobuf::Descriptor;
using Words = std::vector<std::string>;

constexpr char kAboutData[] =
    "DATA is a file, a folder or a stored name. FILE:VARIABLE picks from a mat or npz file, and "
    "LABEL=DATA sets what results call it.";

const std::string& CommandOf(const Descriptor& request) {
  return RuleOf(MethodTaking(request)).command();
}

// The jobs that give a model stand in a group, and so do those that generate faces.
std::string TypedName(const std::string& command) {
  if (command.starts_with("faces-")) return "faces " + command.substr(command.find('-') + 1);
  const bool gives_model = command == "pull" || command == "add" || command == "fine-tune";
  return gives_model ? "models " + command : command;
}

bool IsSwitch(const FieldDescriptor& field) { return field.type() == FieldDescriptor::TYPE_BOOL; }
bool IsText(const FieldDescriptor& field) { return field.type() == FieldDescriptor::TYPE_STRING; }
bool TurnsOff(const FieldDescriptor& field) {
  return IsSwitch(field) && RuleOf(field).default_value() == "true";
}

std::string FlagName(const FieldDescriptor& field) {
  const std::string_view flag = RuleOf(field).flag();
  return absl::StrCat(TurnsOff(field) ? "no-" : "",
                      absl::StrReplaceAll(flag.empty() ? field.name() : flag, {{"_", "-"}}));
}

std::string ValueName(const FieldDescriptor& field) {
  if (IsSwitch(field)) return "";
  if (IsInput(field)) return "DATA";
  if (field.name() == "timeout") return "SECONDS";
  if (field.enum_type() != nullptr) return "CHOICE";
  if (IsText(field)) {
    const std::string flag = FlagName(field);
    return absl::AsciiStrToUpper(flag.substr(flag.rfind('-') + 1));
  }
  return field.type() == FieldDescriptor::TYPE_DOUBLE ? "X" : "N";
}

std::string DescribeRule(const FieldDescriptor& field) {
  if (TurnsOff(field)) return "[on unless this is given]";
  const v1::FieldRule& rule = RuleOf(field);
  Words facts;
  if (rule.required()) facts.push_back("required");
  if (field.is_repeated()) facts.push_back("may be repeated");
  if (!rule.default_value().empty()) facts.push_back("default " + rule.default_value());
  if (rule.has_min()) facts.push_back("at least " + FormatNumber(rule.min()));
  if (rule.has_max()) facts.push_back("at most " + FormatNumber(rule.max()));
  return facts.empty() ? "" : absl::StrCat("[", absl::StrJoin(facts, "; "), "]");
}

bool HasFlag(const FieldDescriptor& field) {
  return field.name() != "request_id" && (field.message_type() == nullptr || IsInput(field));
}

std::vector<const FieldDescriptor*> FieldsOf(const Descriptor& request) {
  std::vector<const FieldDescriptor*> fields;
  for (int i = 0; i < request.field_count(); ++i) fields.push_back(request.field(i));
  // `name` comes first in a request, and is the last thing that a reader needs.
  std::ranges::stable_partition(fields, [](const auto* field) { return field->name() != "name"; });
  return fields;
}

// The words that the user gave for each field, by flag or as operands.
absl::StatusOr<std::map<const FieldDescriptor*, Words>> WordsByField(const Descriptor& request,
                                                                     const Arguments& arguments) {
  std::map<const FieldDescriptor*, Words> words;
  const std::vector<Operand>& operands = ShorthandOf(CommandOf(request)).operands;
  for (size_t i = 0; i < arguments.operands.size() && !operands.empty(); ++i) {
    const Operand& operand = operands[std::min(i, operands.size() - 1)];
    const FieldDescriptor* field = request.FindFieldByName(operand.field);
    if (arguments.Has(std::string(operand.beside_flag))) {
      const FieldDescriptor* other = request.FindFieldByName(operand.other_field);
      if (!arguments.Has(FlagName(*other))) field = other;
    }
    if (!field->is_repeated() && arguments.Has(FlagName(*field))) {
      return BadInput("Give ", operand.name, " or --", FlagName(*field), ", not both.");
    }
    words[field].push_back(arguments.operands[i]);
  }
  for (const FieldDescriptor* field : FieldsOf(request)) {
    if (!arguments.Has(FlagName(*field))) continue;
    for (const std::string& word : arguments.flags.at(FlagName(*field))) {
      words[field].push_back(word);
    }
  }
  return words;
}

// What the user knows the field as.
std::string NameForUser(const FieldDescriptor& field) {
  for (const Operand& operand : ShorthandOf(CommandOf(*field.containing_type())).operands) {
    if (operand.field == field.name()) return std::string(operand.name);
  }
  return "--" + FlagName(field);
}

absl::Status SetPlainField(Message& request, const FieldDescriptor& field, std::string_view word) {
  if (IsSwitch(field)) return SetFromText(request, field, TurnsOff(field) ? "false" : "true");
  RETURN_IF_ERROR(CheckUtf8("The text", word));
  if (IsText(field) || !field.is_repeated()) return SetFromText(request, field, word);
  for (const std::string_view each : absl::StrSplit(word, ',')) {
    RETURN_IF_ERROR(SetFromText(request, field, each));
  }
  return absl::OkStatus();
}

// Images that are made from photos have their names, and would take their places.
absl::Status CheckIsNotOut(const FieldDescriptor& field, const Words& words,
                           const std::string& out) {
  std::error_code missing;
  if (RuleOf(field).content() != v1::CONTENT_STIMULI ||
      !std::filesystem::is_directory(out, missing)) {
    return absl::OkStatus();
  }
  for (const std::string& word : words) {
    ASSIGN_OR_RETURN(const DataArgument given, ParseDataArgument(word));
    if (!std::filesystem::equivalent(given.path, out, missing)) continue;
    return BadInput(
        "--out: ", Quoted(out),
        " holds the stimuli that the job reads, which could be overwritten. Give another folder.");
  }
  return absl::OkStatus();
}

absl::Status Fill(Message& request, const Arguments& arguments, Inputs& inputs) {
  ASSIGN_OR_RETURN(auto words, WordsByField(*request.GetDescriptor(), arguments));
  for (const FieldDescriptor* field : FieldsOf(*request.GetDescriptor())) {
    if (field->message_type() != nullptr) continue;
    for (const std::string& word : words[field]) {
      RETURN_IF_ERROR(Within(NameForUser(*field), SetPlainField(request, *field, word)));
    }
  }
  for (const FieldDescriptor* field : FieldsOf(*request.GetDescriptor())) {
    if (field->message_type() == nullptr || words[field].empty()) continue;
    RETURN_IF_ERROR(IsInput(*field)
                        ? inputs.Add(request, *field, words[field])
                        : inputs.AddFiles(dynamic_cast<v1::ImportRequest&>(request), words[field]));
    RETURN_IF_ERROR(CheckIsNotOut(*field, words[field], arguments.Get("out")));
  }
  return absl::OkStatus();
}

// A refusal that starts with a field's name gets the flag's instead.
absl::Status InUsersTerms(const absl::Status& status, const Descriptor& request) {
  const FieldDescriptor* field = request.FindFieldByName(FieldAtFault(status));
  if (field == nullptr || !status.message().starts_with(absl::StrCat(field->name(), " "))) {
    return status;
  }
  return BadInput(NameForUser(*field), status.message().substr(field->name().size()),
                  "\nSee `likeness ", TypedName(CommandOf(request)), " --help`.");
}

void PrintDetached(const Operation& operation, const Delivery& delivery, Writes writes) {
  Print(delivery.json ? ToJson(operation) : Printable(operation.name()) + "\n");
  if (const v1::JobMetadata job = MetadataOf(operation); LacksWorker(job)) {
    Tell(job.progress().stage() + ".");
  }
  const std::string out =
      delivery.out.empty() && writes == Writes::kFolder ? "report/" : delivery.out.native();
  Tell(absl::StrCat("For the result: likeness jobs wait ", ShellWord(operation.name()),
                    out.empty() ? "" : " --out " + ShellWord(out)));
}

void AddOperands(const MethodDescriptor& method, Command& command) {
  Words shown;
  for (const Operand& operand : ShorthandOf(command.name).operands) {
    const FieldDescriptor& field = *method.input_type()->FindFieldByName(operand.field);
    const std::string name = absl::StrCat(operand.name, field.is_repeated() ? "..." : "");
    shown.push_back(IsInput(field) ? absl::StrCat("[", name, "]") : name);
    if (IsInput(field)) {
      absl::StrAppend(&command.details, operand.name, " is short for --", FlagName(field), " ",
                      operand.name);
      if (!operand.beside_flag.empty()) {
        absl::StrAppend(&command.details, " or, beside --", operand.beside_flag, ", for --",
                        operand.other_field);
      }
      command.details += ". ";
    } else if (field.enum_type() != nullptr) {
      absl::StrAppend(&command.details, operand.name,
                      " is one of: ", absl::StrJoin(Spellings(*field.enum_type()), ", "), ". ");
      std::erase_if(command.flags, [&](const Flag& f) { return f.field == field.full_name(); });
    }
  }
  command.operands = absl::StrJoin(shown, " ");
}

Command CommandFor(const MethodDescriptor& method) {
  Command command = {.name = RuleOf(method).command(),
                     .examples = ShorthandOf(RuleOf(method).command()).examples,
                     .method = std::string(method.full_name())};
  const std::vector<const FieldDescriptor*> fields = FieldsOf(*method.input_type());
  for (const FieldDescriptor* field : fields) {
    if (!HasFlag(*field)) continue;
    command.flags.push_back({FlagName(*field), ValueName(*field), DescribeRule(*field),
                             field->is_repeated(), std::string(field->full_name())});
  }
  command.flags.push_back({"out", "FILE",
                           "Write the result to this file, in the format of its extension. Other "
                           "outputs go beside it, as STEM.OUTPUT.EXTENSION."});
  command.flags.push_back(JsonFlag());
  command.flags.push_back({"detach", "", "Start the job, print its operation, and do not wait."});
  AddOperands(method, command);
  if (std::ranges::any_of(fields, [](const auto* field) { return IsInput(*field); })) {
    command.details += kAboutData;
  }
  command.run = [&method](const Arguments& arguments, Connection& connection) {
    return RunJob(*NewRequest(method), arguments, connection);
  };
  if (method.input_type() == v1::RunStudyRequest::descriptor()) AdaptToStudyFiles(command);
  return command;
}

}  // namespace

absl::Status RunJob(Message& request, const Arguments& arguments, Connection& connection) {
  const Descriptor& type = *request.GetDescriptor();
  const Delivery delivery = {arguments.Get("out"), arguments.Has("json")};
  Inputs inputs;
  RETURN_IF_ERROR(Fill(request, arguments, inputs));
  const Writes writes = ShorthandOf(CommandOf(type)).writes;
  RETURN_IF_ERROR(CheckOut(connection, delivery.out, writes));
  RETURN_IF_ERROR(inputs.Send(connection));
  const absl::StatusOr<Operation> operation = StartJob(connection, request);
  RETURN_IF_ERROR(InUsersTerms(operation.status(), type));
  if (arguments.Has("detach") && !operation->has_error()) {
    PrintDetached(*operation, delivery, writes);
    return absl::OkStatus();
  }
  const absl::StatusOr<v1::Result> result = AwaitJob(connection, *operation, OnInterrupt::kCancel);
  RETURN_IF_ERROR(InUsersTerms(result.status(), type));
  return Deliver(connection, *result, delivery);
}

std::vector<Command> JobCommands() {
  std::vector<Command> commands;
  for (const MethodDescriptor* method : JobMethods()) commands.push_back(CommandFor(*method));
  std::ranges::stable_sort(commands, {}, [](const Command& each) { return RankOf(each.name); });
  for (Command& command : commands) {
    command.name = TypedName(command.name);
    if (command.name.starts_with("models ")) AdaptToModels(command);
  }
  std::ranges::stable_partition(
      commands, [](const Command& each) { return !each.name.starts_with("models "); });
  return commands;
}

}  // namespace likeness::cli
