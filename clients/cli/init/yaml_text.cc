#include "clients/cli/init/yaml_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "clients/cli/terminal/text.h"
#include "common/api/fill_in.h"

namespace likeness::cli {
namespace {
constexpr size_t kWidth = 100;
}

std::string YamlWord(std::string_view text) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(" _./-", c);
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain) && !absl::StrContains(" -", text[0]) &&
      !text.starts_with("...") && text.back() != ' ' && !absl::EqualsIgnoreCase(text, "null")) {
    return std::string(text);
  }
  std::string quoted = "\"";
  for (const char c : text) {
    if (absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&quoted, "\\x%02x", c);
    } else {
      quoted.append(c == '"' || c == '\\', '\\').push_back(c);
    }
  }
  return quoted + "\"";
}

std::string YamlLine(int indent, std::string_view key, std::string_view yaml_value) {
  return absl::StrCat(std::string(indent, ' '), YamlWord(key), ":", yaml_value.empty() ? "" : " ",
                      yaml_value, "\n");
}

std::string YamlComment(int indent, std::string_view text) {
  const std::string start = std::string(indent, ' ') + "#";
  std::string lines;
  for (const std::string_view paragraph : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    std::string line = start;
    const std::string printable = Printable(paragraph);
    for (const std::string_view word : absl::StrSplit(printable, ' ')) {
      if (line.size() > start.size() && line.size() + word.size() >= kWidth) {
        absl::StrAppend(&lines, line, "\n");
        line = start;
      }
      absl::StrAppend(&line, " ", word);
    }
    absl::StrAppend(&lines, line, "\n");
  }
  return lines;
}

std::string YamlSettings(int indent, const Settings& settings) {
  std::string lines;
  for (const Setting& setting : settings) {
    if (!setting.written) continue;
    absl::StrAppend(&lines, YamlComment(indent, setting.question + setting.remark),
                    YamlLine(indent, setting.key,
                             YamlWord(setting.question.empty() ? setting.value : kFillIn)));
  }
  return lines;
}

}  // namespace likeness::cli
