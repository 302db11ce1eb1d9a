#include "common/rdm_options/checks.h"

#include <set>

#include "absl/strings/match.h"
#include "common/data/array.h"
#include "common/data/columns.h"
#include "common/errors/option.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"

namespace likeness {

absl::Status CheckShare(double value, std::string_view name, std::string_view field) {
  if (value >= 0 && value <= 1) return absl::OkStatus();
  return AtField(field, BadInput(name, " must be from 0 to 1, not ", FormatNumber(value), "."));
}

absl::Status CheckPca(std::optional<double> share, int count, int64_t rows) {
  if (share && count > 0) {
    return AtField("components",
                   BadInput("Give ", Option("pca"), " or ", Option("components"), ", not both."));
  }
  if (share && !(*share > 0 && *share <= 1)) {
    return AtField("pca",
                   BadInput("pca is a share of the variance, above 0 and at most 1, such as ",
                            "0.95, and not ", FormatNumber(*share),
                            ". For a number of components, set ", Option("components"), "."));
  }
  if (count <= rows) return absl::OkStatus();
  return AtField("components", BadInput("components must be at most ", rows,
                                        ", the number of rows, not ", count, "."));
}

absl::StatusOr<const v1::Column*> AttributeNamed(const Columns& attributes, std::string_view typed,
                                                 std::string_view owner, std::string_view field) {
  if (const v1::Column* exact = FindColumn(attributes, typed)) return exact;
  std::vector<std::string> names;
  for (const v1::Column& column : attributes) {
    if (absl::EqualsIgnoreCase(column.name(), typed)) return &column;
    names.push_back(column.name());
  }
  return AtField(field, BadInput(Quoted(owner), " has no attribute ", Quoted(typed), ". It has ",
                                 names.empty() ? "none" : QuotedList(names, 30), ".",
                                 DidYouMean(typed, names)));
}

absl::StatusOr<std::string> IdentityColumn(const Columns& attributes, std::string_view typed,
                                           std::string_view owner, std::string_view field) {
  constexpr size_t kFewestPeople = 3;  // Fewer are more likely groups, such as the sexes.
  if (typed == "none") return "";
  if (!typed.empty()) {
    ASSIGN_OR_RETURN(const v1::Column* column, AttributeNamed(attributes, typed, owner, field));
    return column->name();
  }
  for (const char* name : {"identity", "subfolder"}) {
    const v1::Column* column = AttributeNamed(attributes, name, owner, field).value_or(nullptr);
    if (column == nullptr) continue;
    const std::vector<std::string> values = TextsOf(*column);
    const size_t people = std::set(values.begin(), values.end()).size();
    if (people >= kFewestPeople) return column->name();
    return AtField(
        field, BadInput("The attribute ", Quoted(column->name()), " has ", Counted(people, "value"),
                        ", which is too few for it to name each face's identity. Set ",
                        Option(field), " to the attribute that does, or to none."));
  }
  return "";
}

std::string TakenForPeople(std::string_view column, std::string_view field) {
  return absl::StrCat("Each value of ", Quoted(column), " was taken for one person. If it is not, ",
                      "set ", Option(field), " to another attribute, or to none.");
}

absl::Status CheckForClasses(const Columns& attributes, std::string_view group_by,
                             std::string_view owner) {
  if (!attributes.empty() || absl::EqualsIgnoreCase(group_by, kStimulusDimension)) {
    return absl::OkStatus();
  }
  return AtField("group_by",
                 BadInput("The stimuli of ", Quoted(owner), " have no attribute ", Quoted(group_by),
                          " to give their classes. Put the images in a subfolder for each class, ",
                          "or give a table in ", Option("attributes"), " and name its column in ",
                          Option("group_by"), "."));
}

}  // namespace likeness
