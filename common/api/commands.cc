#include "common/api/commands.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/api/option_limits.h"
#include "common/errors/wording.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/reflection.h"
#include "google/protobuf/unknown_field_set.h"

namespace likeness {
namespace {

template <typename T, typename Setter>
void Store(Message& message, const FieldDescriptor& field, Setter set, const T& value) {
  const auto* reflection = message.GetReflection();
  if (field.is_repeated()) {
    reflection->GetMutableRepeatedFieldRef<T>(&message, &field).Add(value);
  } else {
    (reflection->*set)(&message, &field, value);
  }
}

template <typename T, typename Setter>
absl::Status StoreInteger(Message& message, const FieldDescriptor& field, Setter set,
                          std::string_view text) {
  T value;
  if (!absl::SimpleAtoi(text, &value)) {
    return BadInput(Quoted(text), " is not a whole number of at most ",
                    std::numeric_limits<T>::digits10, " digits.");
  }
  Store(message, field, set, value);
  return absl::OkStatus();
}

absl::StatusOr<int32_t> ParseEnum(const google::protobuf::EnumDescriptor& type,
                                  std::string_view text) {
  const std::string typed = absl::StrReplaceAll(absl::AsciiStrToLower(text), {{"_", "-"}});
  const std::vector<std::string> choices = Spellings(type);
  const auto found = std::ranges::find(choices, typed);
  if (found != choices.end()) return type.value(found - choices.begin() + 1)->number();
  return BadInput(Quoted(text), " is none of ", QuotedList(choices, choices.size()), ".",
                  DidYouMean(typed, choices));
}

absl::Status CheckNumber(const FieldDescriptor& field, double value) {
  if (const auto* type = field.enum_type()) {
    // A list has no use for the value that stands for none.
    if (value != 0 && type->FindValueByNumber(static_cast<int>(value))) return absl::OkStatus();
    return BadInput(field.name(), " must be one of ", QuotedList(Spellings(*type)), ".");
  }
  const v1::FieldRule& rule = RuleOf(field);
  if (!std::isfinite(value)) return BadInput(field.name(), " must be a finite number.");
  const bool low = rule.has_min() && value < rule.min();
  if (!low && !(rule.has_max() && value > rule.max())) return absl::OkStatus();
  return BadInput(field.name(), " must be at ", low ? "least " : "most ",
                  absl::StrFormat("%.15g, not %.15g.", low ? rule.min() : rule.max(), value));
}

template <typename T, typename Getter>
absl::Status CheckNumbers(const Message& request, const FieldDescriptor& field, Getter get) {
  const auto* reflection = request.GetReflection();
  if (!field.is_repeated()) return CheckNumber(field, (reflection->*get)(request, &field));
  for (const T value : reflection->GetRepeatedFieldRef<T>(request, &field)) {
    RETURN_IF_ERROR(CheckNumber(field, value));
  }
  return absl::OkStatus();
}

absl::Status CheckValues(const Message& request, const FieldDescriptor& field) {
  using google::protobuf::Reflection;
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return CheckNumbers<int32_t>(request, field, &Reflection::GetInt32);
    case FieldDescriptor::CPPTYPE_INT64:
      return CheckNumbers<int64_t>(request, field, &Reflection::GetInt64);
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return CheckNumbers<double>(request, field, &Reflection::GetDouble);
    case FieldDescriptor::CPPTYPE_ENUM:
      return CheckNumbers<int32_t>(request, field, &Reflection::GetEnumValue);
    default:
      return absl::OkStatus();
  }
}

// Whether it is an option of face alignment, in a request that could align and does not.
bool IsIdle(const Message& request, const FieldDescriptor& field) {
  constexpr std::string_view kOptions[] = {
      "detector", "face_size", "margin", "several_faces", "no_face", "min_face_size", "thresholds"};
  if (std::ranges::count(kOptions, field.name()) == 0) return false;
  const FieldDescriptor* align = request.GetDescriptor()->FindFieldByName("align");
  return align != nullptr && !request.GetReflection()->HasField(request, align);
}

// Whether it is an option of the face detector, in a request that brings its own landmarks.
bool IsReplaced(const Message& request, const FieldDescriptor& field) {
  constexpr std::string_view kOptions[] = {"detector", "several_faces", "min_face_size",
                                           "thresholds"};
  if (std::ranges::count(kOptions, field.name()) == 0) return false;
  const FieldDescriptor* landmarks = request.GetDescriptor()->FindFieldByName("landmarks");
  return landmarks != nullptr && request.GetReflection()->HasField(request, landmarks);
}

absl::Status ApplyRule(Message& request, const FieldDescriptor& field) {
  const auto* reflection = request.GetReflection();
  const bool given = field.is_repeated() ? reflection->FieldSize(request, &field) > 0
                                         : reflection->HasField(request, &field);
  if (IsIdle(request, field)) {
    return given ? BadInput(field.name(),
                            " has no effect without align. Set that to box, landmarks or ffhq.")
                 : absl::OkStatus();
  }
  if (IsReplaced(request, field)) {
    return given ? BadInput(field.name(), " has no effect with landmarks, which give the faces.")
                 : absl::OkStatus();
  }
  if (given) return CheckValues(request, field);
  const v1::FieldRule& rule = RuleOf(field);
  if (rule.required()) return BadInput(field.name(), " is required.");
  if (rule.default_value().empty()) return absl::OkStatus();
  if (!IsInput(field)) return SetFromText(request, field, rule.default_value());
  google::protobuf::DownCastMessage<v1::Input>(*reflection->MutableMessage(&request, &field))
      .set_name(rule.default_value());
  return absl::OkStatus();
}

// The compiled-in file that a serialised FileDescriptorProto describes. Null if it has no service.
const google::protobuf::FileDescriptor* FileWithServices(std::string_view serialised) {
  using google::protobuf::FileDescriptorProto;
  google::protobuf::UnknownFieldSet fields;
  fields.ParseFromString(serialised);
  std::string_view name;
  for (int i = 0; i < fields.field_count(); ++i) {
    const int number = fields.field(i).number();
    if (number == FileDescriptorProto::kNameFieldNumber) name = fields.field(i).length_delimited();
    if (number == FileDescriptorProto::kServiceFieldNumber) {
      return google::protobuf::DescriptorPool::generated_pool()->FindFileByName(name);
    }
  }
  return nullptr;
}

}  // namespace

std::span<const MethodDescriptor* const> AllMethods() {
  static const auto* const methods = [] {
    auto* found = new std::vector<const MethodDescriptor*>;
    // Only the files' names are read: parsing their comments would slow every command's start.
    google::protobuf::UnknownFieldSet files;
    files.ParseFromString(ApiDescriptorSet());
    for (int i = 0; i < files.field_count(); ++i) {
      const auto* file = FileWithServices(files.field(i).length_delimited());
      for (int j = 0; file != nullptr && j < file->service_count(); ++j) {
        const auto* service = file->service(j);
        for (int k = 0; k < service->method_count(); ++k) found->push_back(service->method(k));
      }
    }
    return found;
  }();
  return *methods;
}

std::span<const MethodDescriptor* const> JobMethods() {
  static const auto* const methods = [] {
    auto* jobs = new std::vector(AllMethods().begin(), AllMethods().end());
    std::erase_if(*jobs, [](const auto* method) { return RuleOf(*method).command().empty(); });
    return jobs;
  }();
  return *methods;
}

const MethodDescriptor& MethodTaking(const google::protobuf::Descriptor& request) {
  // Requests stand beside their service, except those of a format, so most look-ups end here.
  for (int s = 0; s < request.file()->service_count(); ++s) {
    const auto* service = request.file()->service(s);
    for (int m = 0; m < service->method_count(); ++m) {
      if (service->method(m)->input_type() == &request) return *service->method(m);
    }
  }
  const auto found = std::ranges::find(AllMethods(), &request, &MethodDescriptor::input_type);
  if (found == AllMethods().end())
    std::abort();  // A programmer passed a message that is no request.
  return **found;
}

std::string PathOf(const MethodDescriptor& method) {
  return absl::StrCat("/", method.service()->full_name(), "/", method.name());
}

std::string ServiceOf(const MethodDescriptor& method) {
  const std::string& workers = method.service()->options().GetExtension(v1::workers);
  if (!workers.empty()) return workers;
  return absl::AsciiStrToLower(absl::StripSuffix(method.service()->name(), "Service"));
}

std::unique_ptr<Message> NewRequest(const MethodDescriptor& method) {
  auto* factory = google::protobuf::MessageFactory::generated_factory();
  return std::unique_ptr<Message>(factory->GetPrototype(method.input_type())->New());
}

std::string CommonField(const Message& request, std::string_view field) {
  return request.GetReflection()->GetString(request,
                                            request.GetDescriptor()->FindFieldByName(field));
}

double TimeoutOf(const Message& request) {
  return request.GetReflection()->GetDouble(request,
                                            request.GetDescriptor()->FindFieldByName("timeout"));
}

const v1::JobRule& RuleOf(const MethodDescriptor& method) {
  return method.options().GetExtension(v1::job);
}

const v1::FieldRule& RuleOf(const FieldDescriptor& field) {
  return field.options().GetExtension(v1::rule);
}

bool IsInput(const FieldDescriptor& field) {
  return field.message_type() == v1::Input::descriptor();
}

std::string Spelling(const google::protobuf::EnumValueDescriptor& value) {
  const size_t prefix =
      value.type()->value(0)->name().size() - std::string_view("UNSPECIFIED").size();
  return absl::StrReplaceAll(absl::AsciiStrToLower(value.name().substr(prefix)), {{"_", "-"}});
}

std::vector<std::string> Spellings(const google::protobuf::EnumDescriptor& type) {
  std::vector<std::string> spellings;
  for (int i = 1; i < type.value_count(); ++i) spellings.push_back(Spelling(*type.value(i)));
  return spellings;
}

absl::Status SetFromText(Message& message, const FieldDescriptor& field, std::string_view text) {
  using google::protobuf::Reflection;
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return StoreInteger<int32_t>(message, field, &Reflection::SetInt32, text);
    case FieldDescriptor::CPPTYPE_INT64:
      return StoreInteger<int64_t>(message, field, &Reflection::SetInt64, text);
    case FieldDescriptor::CPPTYPE_DOUBLE: {
      double value;
      if (!absl::SimpleAtod(text, &value)) return BadInput(Quoted(text), " is not a number.");
      Store(message, field, &Reflection::SetDouble, value);
      return absl::OkStatus();
    }
    case FieldDescriptor::CPPTYPE_BOOL: {
      bool value;
      if (!absl::SimpleAtob(text, &value)) return BadInput(Quoted(text), " is not true or false.");
      Store(message, field, &Reflection::SetBool, value);
      return absl::OkStatus();
    }
    case FieldDescriptor::CPPTYPE_ENUM: {
      ASSIGN_OR_RETURN(const int32_t value, ParseEnum(*field.enum_type(), text));
      Store(message, field, &Reflection::SetEnumValue, value);
      return absl::OkStatus();
    }
    case FieldDescriptor::CPPTYPE_STRING: {
      using Setter = void (Reflection::*)(Message*, const FieldDescriptor*, std::string) const;
      Store(message, field, Setter{&Reflection::SetString}, std::string(text));
      return absl::OkStatus();
    }
    default:
      return BadInput(field.name(), " cannot be given as text.");
  }
}

absl::Status ApplyFieldRules(Message& request) {
  RETURN_IF_ERROR(CheckOptionLimits(request));
  for (int i = 0; i < request.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor& field = *request.GetDescriptor()->field(i);
    RETURN_IF_ERROR(AtField(field.name(), ApplyRule(request, field)));
  }
  return absl::OkStatus();
}

absl::Status ForEachInput(
    Message& request, absl::FunctionRef<absl::Status(v1::Input&, const FieldDescriptor&)> visit) {
  const auto* reflection = request.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection->ListFields(request, &fields);
  for (const FieldDescriptor* field : fields) {
    if (!IsInput(*field)) continue;
    const bool many = field->is_repeated();
    for (int i = 0; i < (many ? reflection->FieldSize(request, field) : 1); ++i) {
      Message* input = many ? reflection->MutableRepeatedMessage(&request, field, i)
                            : reflection->MutableMessage(&request, field);
      RETURN_IF_ERROR(AtField(absl::StrCat(field->name(), many ? absl::StrCat("[", i, "]") : ""),
                              visit(google::protobuf::DownCastMessage<v1::Input>(*input), *field)));
    }
  }
  return absl::OkStatus();
}

}  // namespace likeness
