#include "services/studies/plan/keys.h"

#include <utility>

#include "absl/strings/str_replace.h"

namespace likeness::studies {
namespace {

std::string Underscored(std::string_view key) { return absl::StrReplaceAll(key, {{"-", "_"}}); }

auto KeyedFields(const google::protobuf::Descriptor& type) {
  std::vector<std::pair<std::string, const FieldDescriptor*>> keyed;
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    // A fixed id would answer an edited study with the earlier one's result.
    if (field->name() == "request_id") continue;
    keyed.emplace_back(field->name(), field);
    if (!RuleOf(*field).flag().empty()) {
      keyed.emplace_back(Underscored(RuleOf(*field).flag()), field);
    }
  }
  return keyed;
}

}  // namespace

std::vector<std::string> KeysOf(const google::protobuf::Descriptor& type) {
  std::vector<std::string> keys;
  for (const auto& [key, field] : KeyedFields(type)) keys.push_back(key);
  return keys;
}

const FieldDescriptor* FieldWithKey(const google::protobuf::Descriptor& type,
                                    std::string_view key) {
  const std::string wanted = Underscored(key);
  for (const auto& [known, field] : KeyedFields(type)) {
    if (known == wanted) return field;
  }
  return nullptr;
}

}  // namespace likeness::studies
