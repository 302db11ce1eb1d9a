#include "clients/cli/usage/comments.h"

#include "absl/strings/ascii.h"
#include "common/api/commands.h"
#include "google/protobuf/descriptor.pb.h"

namespace likeness::cli {
namespace {

// The descriptors compiled into the program have no comments.
const google::protobuf::DescriptorPool& CommentedApi() {
  static const auto* const pool = [] {
    auto* built = new google::protobuf::DescriptorPool;
    google::protobuf::FileDescriptorSet files;
    files.ParseFromString(ApiDescriptorSet());
    for (const auto& file : files.file()) built->BuildFile(file);
    return built;
  }();
  return *pool;
}

template <typename Descriptor>
std::string CommentOn(const Descriptor* descriptor) {
  google::protobuf::SourceLocation location;
  if (descriptor == nullptr || !descriptor->GetSourceLocation(&location)) return "";
  return std::string(absl::StripAsciiWhitespace(location.leading_comments));
}

}  // namespace

std::string SummaryOf(const Command& command) {
  if (!command.summary.empty()) return command.summary;
  return CommentOn(CommentedApi().FindMethodByName(command.method));
}

std::string HelpOf(const Flag& flag) {
  return absl::StrCat(CommentOn(CommentedApi().FindFieldByName(flag.field)), " ", flag.help);
}

std::vector<std::pair<std::string, std::string>> ChoicesOf(const std::string& field) {
  std::vector<std::pair<std::string, std::string>> choices;
  const FieldDescriptor* found = CommentedApi().FindFieldByName(field);
  const auto* type = found == nullptr ? nullptr : found->enum_type();
  for (int i = 1; type != nullptr && i < type->value_count(); ++i) {
    choices.emplace_back(Spelling(*type->value(i)), CommentOn(type->value(i)));
  }
  return choices;
}

std::string FirstSentence(std::string_view text) {
  std::string line(text);
  for (char& character : line) character = character == '\n' ? ' ' : character;
  absl::RemoveExtraAsciiWhitespace(&line);
  const size_t stop = line.find(". ");
  return line.substr(0, stop == line.npos ? stop : stop + 1);
}

}  // namespace likeness::cli
