#include "common/api/option_limits.h"

#include <vector>

#include "absl/strings/match.h"
#include "common/api/commands.h"
#include "common/errors/wording.h"

namespace likeness {
namespace {

constexpr int64_t kLongestText = 1'000'000;
constexpr int kMostValues = 100'000;

absl::Status CheckText(std::string_view name, std::string_view text) {
  if (std::ssize(text) > kLongestText) {
    return BadInput(name, " has ", text.size(), " bytes, and may have ", HumanBytes(kLongestText),
                    ".");
  }
  if (!absl::StrContains(text, '\0')) return absl::OkStatus();
  return BadInput(name, " has a NUL character: ", Quoted(text), ". Take it out.");
}

absl::Status CheckField(const Message& message, const FieldDescriptor& field) {
  const auto* type = field.message_type();
  if (type == v1::Data::descriptor() || type == v1::File::descriptor() ||
      type == v1::Chunk::descriptor()) {
    return absl::OkStatus();
  }
  const auto* reflection = message.GetReflection();
  const bool many = field.is_repeated();
  const int count = many ? reflection->FieldSize(message, &field) : 1;
  if (count > kMostValues) {
    return BadInput(field.name(), " has ", count, " values, and may have ", kMostValues, ".");
  }
  for (int i = 0; i < count; ++i) {
    if (type != nullptr) {
      const Message& part = many ? reflection->GetRepeatedMessage(message, &field, i)
                                 : reflection->GetMessage(message, &field);
      RETURN_IF_ERROR(Within(field.name(), CheckOptionLimits(part)));
    } else if (field.type() == FieldDescriptor::TYPE_STRING) {
      google::protobuf::Reflection::ScratchSpace scratch;
      RETURN_IF_ERROR(CheckText(
          field.name(), many ? reflection->GetRepeatedStringView(message, &field, i, scratch)
                             : reflection->GetStringView(message, &field, scratch)));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckOptionLimits(const Message& request) {
  std::vector<const FieldDescriptor*> fields;
  request.GetReflection()->ListFields(request, &fields);
  for (const FieldDescriptor* field : fields) {
    RETURN_IF_ERROR(AtField(field->name(), CheckField(request, *field)));
  }
  return absl::OkStatus();
}

}  // namespace likeness
