#include "clients/cli/completion/completion.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "clients/cli/commands/shorthands.h"
#include "clients/cli/terminal/text.h"
#include "clients/cli/usage/comments.h"
#include "clients/cli/usage/help.h"
#include "common/api/commands.h"
#include "common/data/names.h"
#include "common/errors/wording.h"
#include "common/models/aliases.h"

namespace likeness::cli {
namespace {

using google::protobuf::DescriptorPool;

constexpr char kBash[] = {
#embed "likeness.bash" suffix(, 0)
};
constexpr char kZsh[] = {
#embed "likeness.zsh" suffix(, 0)
};
constexpr char kFish[] = {
#embed "likeness.fish" suffix(, 0)
};
constexpr std::pair<std::string_view, const char*> kScripts[] = {
    {"bash", kBash}, {"fish", kFish}, {"zsh", kZsh}};

// What has been typed before the word that is to be completed.
struct Typed {
  std::string name;                  // Of a group, until it is that of a command.
  const Command* command = nullptr;  // Null for a group, and for an unknown name.
  std::vector<Flag> flags;           // All that may be given.
  std::set<std::string> given;
  size_t operands = 0;
  std::string awaiting;  // The flag whose value comes next.
  std::string last;      // The latest flag, which may take further values.
  bool after_dashes = false;

  const Flag* Find(std::string_view word) const {
    const auto found =
        std::ranges::find_if(flags, [&](const Flag& flag) { return word == "--" + flag.name; });
    return found == flags.end() ? nullptr : &*found;
  }
};

Typed Read(std::span<const std::string> words, std::span<const Command> commands,
           std::span<const Flag> common_flags) {
  Typed typed = {.flags = {common_flags.begin(), common_flags.end()}};
  for (const std::string& word : words) {
    if (!std::exchange(typed.awaiting, "").empty()) continue;
    if (word.starts_with('-') && !typed.after_dashes) {
      typed.after_dashes = word == "--";
      typed.given.insert(typed.last = word.substr(0, word.find('=')));
      if (const Flag* flag = typed.Find(word); flag && !flag->value.empty()) typed.awaiting = word;
    } else if (typed.command != nullptr) {
      ++typed.operands;
    } else if (word != "help" || !typed.name.empty()) {
      absl::StrAppend(&typed.name, typed.name.empty() ? "" : " ", word);
      const auto command = std::ranges::find(commands, typed.name, &Command::name);
      if (command == commands.end()) continue;
      typed.command = &*command;
      if (command->passes_words_on) typed.flags.clear();
      typed.flags.insert(typed.flags.end(), command->flags.begin(), command->flags.end());
    }
  }
  return typed;
}

// No alias stands for a network of faces' latents, or for weights of one's own. In bash it would
// hide the files that do.
bool TakesAlias(const FieldDescriptor& field) {
  return RuleOf(field).content() == v1::CONTENT_MODEL &&
         !IsOneOf(field.name(), "generator encoder mapper") &&
         field.containing_type()->name() != "AddModelRequest";
}

// The words that start as the one being typed does.
class Offer {
 public:
  explicit Offer(std::string_view word) : start_(word.substr(word.rfind('=') + 1)) {}

  void AddCommands(const std::string& group, std::span<const Command> commands) {
    for (const Command& command : commands) {
      if (!group.empty() && !IsInGroup(command, group)) continue;
      const size_t start = group.empty() ? 0 : group.size() + 1;
      const size_t end = command.name.find(' ', start);
      if (!command.name.substr(start).starts_with(start_)) continue;
      Add(command.name.substr(start, end - start),
          end == std::string::npos
              ? SummaryOf(command)
              : absl::StrJoin(MembersOf(command.name.substr(0, end), commands), ", "));
    }
  }

  void AddFlags(const Typed& typed) {
    for (const Flag& flag : typed.flags) {
      const std::string word = "--" + flag.name;
      if (flag.repeated || !typed.given.contains(word)) Add(word, HelpOf(flag));
    }
    Add("--help", "Show the flags and examples.");
    if (typed.name.empty()) Add("--version", "Print the version and the build.");
  }

  // `placeholder` is what help calls the value, and `field` the request's field, if it fills one.
  void AddValues(std::string_view placeholder, const std::string& field_name) {
    const FieldDescriptor* field = DescriptorPool::generated_pool()->FindFieldByName(field_name);
    files_ = field ? field->message_type() != nullptr
                   : HasWord(placeholder, "file dir folder path study flag");
    if (field ? TakesAlias(*field) : HasWord(placeholder, "model")) {
      for (const Alias& alias : Aliases()) Add(alias.name, alias.origin);
    }
    if (placeholder == "SHELL") {
      for (const auto& [shell, script] : kScripts) Add(shell, "");
    }
    for (const auto& [choice, meaning] : ChoicesOf(field_name)) Add(choice, meaning);
  }

  void AddOperand(const Command& command, size_t index) {
    const std::vector<std::string> placeholders = absl::StrSplit(command.operands, ' ');
    index = std::min(index, placeholders.size() - 1);
    std::string field;
    if (const auto* method = DescriptorPool::generated_pool()->FindMethodByName(command.method)) {
      const std::vector<Operand>& operands = ShorthandOf(RuleOf(*method).command()).operands;
      if (index < operands.size()) {
        field = absl::StrCat(method->input_type()->full_name(), ".", operands[index].field);
      }
    }
    AddValues(placeholders[index], field);
  }

  std::string Text() const {
    std::string text = files_ ? "files\n" : "words\n";
    for (const auto& [word, meaning] : meanings_) absl::StrAppend(&text, word, "\t", meaning, "\n");
    return text;
  }

 private:
  void Add(std::string_view word, std::string_view meaning) {
    if (word.starts_with(start_)) meanings_.emplace(word, FirstSentence(meaning));
  }

  const std::string start_;
  std::map<std::string, std::string> meanings_;
  bool files_ = false;
};

bool TakesOperand(const Command& command, size_t index) {
  const size_t named = std::ranges::count(command.operands, ' ') + !command.operands.empty();
  return index < named || command.operands.find("...") != std::string::npos;
}

absl::Status PrintScript(const Arguments& arguments, Connection&) {
  for (const auto& [shell, script] : kScripts) {
    if (shell != arguments.operands[0]) continue;
    Print(script);
    return absl::OkStatus();
  }
  return BadInput("There is no completion for ", Quoted(arguments.operands[0]),
                  ". Choose bash, zsh or fish.");
}

}  // namespace

std::string Complete(std::span<const std::string> words, std::span<const Command> commands,
                     std::span<const Flag> common_flags) {
  const std::string word = words.empty() ? "" : words.back();
  const Typed typed = Read(words.first(words.size() - !words.empty()), commands, common_flags);
  const bool is_flag = word.starts_with('-') && !typed.after_dashes;
  const size_t equals = word.find('=');
  const Flag* flag = typed.Find(typed.awaiting);
  if (is_flag && equals != std::string::npos) flag = typed.Find(word.substr(0, equals));
  // As in `--model a b`, which the parser allows where there are no operands.
  const Flag* last = typed.Find(typed.last);
  if (!flag && !is_flag && !word.empty() && last && last->repeated && typed.command &&
      typed.command->operands.empty()) {
    flag = last;
  }

  Offer offer(word);
  if (flag != nullptr) {
    offer.AddValues(flag->value, flag->field);
  } else if (!is_flag && typed.command == nullptr) {
    offer.AddCommands(typed.name, commands);
  } else if (!is_flag && TakesOperand(*typed.command, typed.operands)) {
    offer.AddOperand(*typed.command, typed.operands);
  } else if (equals == std::string::npos) {
    offer.AddFlags(typed);
  }
  return offer.Text();
}

std::vector<Command> CompletionCommands() {
  return {{.name = "completion",
           .summary = "Prints the script with which a shell completes commands and flags.",
           .operands = "SHELL",
           .details = "SHELL is bash, zsh or fish. The script also completes choices, files and "
                      "the models' aliases. It never starts a server, so it knows no stored names.",
           .examples = {{"For bash, from the next shell on", "completion bash >> ~/.bashrc"},
                        {"For zsh, after compinit", "completion zsh >> ~/.zshrc"},
                        {"For fish", "completion fish > ~/.config/fish/completions/likeness.fish"}},
           .run = PrintScript,
           .uses_login = false}};
}

}  // namespace likeness::cli
