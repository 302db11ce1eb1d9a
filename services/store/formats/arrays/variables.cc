#include "services/store/formats/arrays/variables.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/data/array.h"
#include "common/data/names.h"
#include "common/errors/wording.h"

namespace likeness::store {
namespace {

using Variables = std::vector<const Variable*>;

// The Meadows platform saves "rdmutv_NAME" and "stimuli_NAME" for each participant.
constexpr std::string_view kMeadowsPattern = "rdmutv_*";
constexpr size_t kMostListed = 20;
// As a text, as a label, and in the tables that find repeats.
constexpr double kBytesPerId = 128;

bool HoldsNumbers(const Variable& v) { return v.tensor.ok() && !v.tensor->holds_texts(); }

// "subjects.", for "subjects.RDM".
std::string_view StructOf(const Variable& variable) {
  return std::string_view(variable.name).substr(0, variable.name.rfind('.') + 1);
}

template <typename Keep>
Variables Filter(std::span<const Variable> variables, Keep keep) {
  Variables kept;
  for (const Variable& variable : variables) {
    if (keep(variable)) kept.push_back(&variable);
  }
  return kept;
}

// Keeps those that are `preferred`, if any is.
template <typename Preferred>
void Prefer(Variables& variables, Preferred preferred) {
  const auto test = [&](const Variable* variable) { return preferred(*variable); };
  if (std::ranges::any_of(variables, test)) std::erase_if(variables, std::not_fn(test));
}

std::string Describe(const Variables& variables) {
  std::vector<std::string> each;
  for (const Variable* v : std::span(variables).first(std::min(variables.size(), kMostListed))) {
    const std::string what = !v->tensor.ok()            ? std::string(v->tensor.status().message())
                             : v->tensor->holds_texts() ? "text"
                                                        : v->tensor->ShapeText();
    each.push_back(absl::StrCat(Quoted(v->name), " (", what, ")"));
  }
  if (each.size() < variables.size())
    each.push_back(absl::StrCat(variables.size() - each.size(), " more"));
  return each.empty() ? "nothing" : absl::StrJoin(each, ", ");
}

absl::Status NoSuchVariable(std::string_view name, std::span<const Variable> variables) {
  std::vector<std::string> names;
  for (const Variable& variable : variables) names.push_back(variable.name);
  return BadInput("It has no variable ", Quoted(name), ".", DidYouMean(name, names), " It holds ",
                  Describe(Filter(variables, [](auto&) { return true; })), ".");
}

// The variable itself, or the fields of a struct of that name.
bool IsCalled(const Variable& variable, std::string_view name) {
  std::string_view rest = variable.name;
  return absl::ConsumePrefix(&rest, name) && (rest.empty() || rest[0] == '.' || rest[0] == '(');
}

std::vector<ChosenVariable> MatchPattern(std::span<const Variable> variables,
                                         std::string_view pattern) {
  std::vector<ChosenVariable> matches;
  const size_t star = pattern.find('*');
  for (const Variable& variable : variables) {
    std::string_view middle = variable.name;
    if ((!variable.tensor.ok() || HoldsNumbers(variable)) &&
        absl::ConsumePrefix(&middle, pattern.substr(0, star)) &&
        absl::ConsumeSuffix(&middle, pattern.substr(star + 1)) && !middle.empty()) {
      matches.push_back({&variable, std::string(middle)});
    }
  }
  return matches;
}

absl::Status CheckHoldsNumbers(const Variable& variable) {
  if (HoldsNumbers(variable)) return absl::OkStatus();
  return BadInput("There are no numbers to read in ", Describe({&variable}), ".");
}

// Leaves out what only describes another variable: a struct's other fields, and short vectors.
void DropCompanions(Variables& candidates) {
  std::set<std::string_view> structs_with_rdm;
  int64_t longest_axis = 0;
  for (const Variable* v : candidates) {
    if (IsOneOf(FieldOf(*v), "rdm") && !StructOf(*v).empty()) structs_with_rdm.insert(StructOf(*v));
    if (v->tensor->rank() > 1)
      longest_axis = std::max(longest_axis, std::ranges::max(v->tensor->shape));
  }
  std::erase_if(candidates, [&](const Variable* v) {
    if (IsOneOf(FieldOf(*v), "rdm")) return false;
    return structs_with_rdm.contains(StructOf(*v)) ||
           (v->tensor->rank() == 1 && v->tensor->shape[0] <= longest_axis &&
            !NamesDissimilarities(FieldOf(*v)));
  });
}

// The rsatoolbox for MATLAB names an RDM by its parts, as in "hIT | BE | Session: 1". Those that
// change along one axis alone label it.
void LabelByParts(const std::vector<std::string>& names, std::span<v1::Dimension> dimensions) {
  std::vector<std::vector<std::string_view>> parts;
  for (const std::string& name : names) {
    parts.push_back(absl::StrSplit(name, '|'));
    if (parts.back().size() != parts[0].size()) return;
  }
  int64_t stride = std::ssize(names);
  for (v1::Dimension& dimension : dimensions) {
    stride /= dimension.size();
    for (size_t part = 0; part < parts[0].size() && dimension.labels().empty(); ++part) {
      std::vector<std::string> labels(dimension.size());
      bool consistent = true;
      for (size_t i = 0; i < names.size(); ++i) {
        const std::string_view text = absl::StripAsciiWhitespace(parts[i][part]);
        std::string& label = labels[i / stride % dimension.size()];
        if (label.empty()) label = text;
        consistent &= !text.empty() && label == text;
      }
      if (!consistent || !AreDistinct(labels)) continue;
      dimension.mutable_labels()->Add(labels.begin(), labels.end());
      if (&dimension == &dimensions[1] && absl::StartsWithIgnoreCase(labels[0], "session")) {
        dimension.set_name("session");
      }
    }
  }
}

// Whether each row numbers that many stimuli, and one does so out of order.
absl::StatusOr<bool> HoldsAnOrder(const Variable& variable, int64_t stimuli) {
  if (!HoldsNumbers(variable) || NamesParticipants(FieldOf(variable))) return false;
  const Tensor& tensor = *variable.tensor;
  if (tensor.rank() == 0 || (tensor.shape.back() != stimuli && tensor.elements() != stimuli))
    return false;
  std::vector<double> row(stimuli);
  TensorReader<double> reader(tensor, stimuli * sizeof(double));
  bool shuffled = false;
  for (int64_t first = 0; first < tensor.elements(); first += stimuli) {
    RETURN_IF_ERROR(reader.Read(first, row));
    if (!IsNumbering(row)) return false;
    shuffled |= !std::ranges::is_sorted(row);
  }
  return shuffled;
}

}  // namespace

std::string_view FieldOf(const Variable& variable) {
  const std::string_view field = std::string_view(variable.name).substr(StructOf(variable).size());
  return field.substr(0, field.find('('));
}

absl::StatusOr<std::vector<ChosenVariable>> ChooseVariables(
    std::span<const Variable> variables, absl::FunctionRef<bool(const Variable&)> fits,
    bool may_stack, Importing& importing) {
  const std::string& wanted = importing.request.variable();
  if (may_stack && (wanted.empty() || absl::StrContains(wanted, '*'))) {
    std::vector<ChosenVariable> matches =
        MatchPattern(variables, wanted.empty() ? kMeadowsPattern : wanted);
    for (const ChosenVariable& match : matches) RETURN_IF_ERROR(CheckHoldsNumbers(*match.variable));
    if (!matches.empty()) return matches;
  }
  Variables scope =
      Filter(variables, [&](auto& v) { return wanted.empty() || IsCalled(v, wanted); });
  if (scope.empty()) scope = Filter(variables, [&](auto& v) { return FieldOf(v) == wanted; });
  if (!wanted.empty() && scope.empty())
    return AtField("variable", NoSuchVariable(wanted, variables));
  for (const Variable* variable : scope) {
    if (variable->tensor.ok() || absl::IsUnimplemented(variable->tensor.status())) continue;
    return BadInput("Variable ", Quoted(variable->name), ": ", variable->tensor.status().message(),
                    scope.size() > 1 ? " To do without it, name another with --variable." : "");
  }
  Variables candidates = scope;
  if (scope.size() != 1) {
    std::erase_if(candidates, [&](auto* v) { return !HoldsNumbers(*v) || !fits(*v); });
    DropCompanions(candidates);
  }
  if (candidates.empty()) {
    return BadInput("No variable has the right shape. It holds ", Describe(scope), ".");
  }
  if (candidates.size() > 1) {
    return AtField(
        "variable",
        BadInput("It holds several variables: ", Describe(candidates),
                 ". Choose one with --variable",
                 may_stack ? ", or stack those that match a name with a * in it." : "."));
  }
  const Variable& chosen = *candidates[0];
  RETURN_IF_ERROR(CheckHoldsNumbers(chosen));
  // Of cells or structs that differ, one must not pass for all.
  if (chosen.name.ends_with(')') && chosen.name != wanted) {
    return AtField("variable", BadInput("Its cells or structs differ in size or type: ",
                                        Describe(scope), ". Choose one with --variable."));
  }
  const Variables unread = Filter(variables, [](auto& v) { return !v.tensor.ok(); });
  if (!unread.empty()) importing.Note("These variables were not read: ", Describe(unread), ".");
  if (wanted.empty() && scope.size() > 1) importing.Note("Read ", Describe(candidates), ".");
  return std::vector{ChosenVariable{&chosen}};
}

absl::StatusOr<std::vector<std::string>> FindStimulusIds(std::span<const Variable> variables,
                                                         const ChosenVariable& chosen,
                                                         std::span<const int64_t> counts,
                                                         Importing& importing) {
  if (importing.request.ignore_ids()) return std::vector<std::string>();
  const std::string& wanted = importing.request.id_variable();
  const Variable& data = *chosen.variable;
  const auto count_of = [&](const Variable& v) {
    // The structs of an array may each list the stimuli.
    const bool in_each = !StructOf(v).empty() && StructOf(v) == StructOf(data) &&
                         v.tensor->rank() == data.container_axes + 1;
    return in_each ? v.tensor->shape.back() : v.tensor->elements();
  };
  Variables candidates = Filter(variables, [&](const Variable& v) {
    if (!v.tensor.ok() || &v == &data || v.tensor->rank() == 0) return false;
    const int64_t count = count_of(v);
    if (std::ranges::count(counts, count) == 0 || std::ranges::count(v.tensor->shape, count) == 0)
      return false;
    if (!wanted.empty()) return v.name == wanted || FieldOf(v) == wanted;
    // Texts along another axis may well name the units.
    if (count != counts[0] && (!NamesStimuli(FieldOf(v)) || IsOneOf(FieldOf(v), "names labels")))
      return false;
    if (!v.tensor->holds_texts())
      return NamesStimuli(FieldOf(v)) && !IsOneOf(FieldOf(v), "label labels");
    const bool names_the_structs = !StructOf(v).empty() && StructOf(v) == StructOf(data) &&
                                   v.tensor->rank() == data.container_axes &&
                                   data.tensor->rank() > data.container_axes + 1;
    return !names_the_structs && !NamesParticipants(FieldOf(v));
  });
  if (candidates.empty() && !wanted.empty()) {
    return AtField("id_variable",
                   BadInput("It has no variable ", Quoted(wanted), " with ", counts[0], " ids."));
  }
  if (!chosen.wildcard.empty()) {
    Prefer(candidates, [&](auto& v) { return v.name.ends_with("_" + chosen.wildcard); });
  }
  Prefer(candidates, [&](auto& v) { return count_of(v) == counts[0]; });
  Prefer(candidates, [&](auto& v) { return StructOf(v) == StructOf(data); });
  Prefer(candidates, [](auto& v) { return v.tensor->holds_texts(); });

  std::vector<std::string> ids;
  Variables used;
  for (const Variable* candidate : candidates) {
    RETURN_IF_ERROR(importing.context.RequireMemory(kBytesPerId * candidate->tensor->elements(),
                                                    "Reading ids from " + Quoted(candidate->name)));
    ASSIGN_OR_RETURN(std::vector<std::string> texts, ReadTexts(*candidate->tensor));
    for (std::string& text : texts) text = StimulusId(text);
    const int64_t count = count_of(*candidate);
    if (!std::equal(texts.begin() + count, texts.end(), texts.begin())) {
      return BadInput("The structs list different stimuli in ", Quoted(candidate->name),
                      ". Save each in a file of its own, and import those together.");
    }
    texts.resize(count);
    if (wanted.empty() && !AreDistinct(texts)) {
      importing.Note(Quoted(candidate->name), " was not taken for ids, as it repeats itself.");
    } else if (texts != ids) {
      ids = std::move(texts);
      used.push_back(candidate);
    }
  }
  if (used.size() > 1) {
    return AtField("id_variable", BadInput("The stimulus ids could be any of ", Describe(used),
                                           ". Choose with --id-variable, or use --ignore-ids."));
  }
  for (const Variable& variable : variables) {
    if (!used.empty() || &variable == &data) continue;
    ASSIGN_OR_RETURN(const bool is_order, HoldsAnOrder(variable, counts[0]));
    if (!is_order) continue;
    return AtField("id_variable", BadInput(Quoted(variable.name),
                                           " numbers the stimuli in another order. If those "
                                           "are the rows' ids, use --id-variable ",
                                           variable.name, "; if not, --ignore-ids."));
  }
  if (!used.empty() && wanted.empty() && chosen.wildcard.empty()) {
    importing.Note("The stimulus ids are those in ", Quoted(used[0]->name), ".");
  }
  return ids;
}

absl::Status LabelLeadingDimensions(std::span<const Variable> variables, const Variable& chosen,
                                    std::span<v1::Dimension> dimensions, Importing& importing) {
  if (dimensions.empty()) return absl::OkStatus();
  const int axes = std::clamp<int>(chosen.container_axes, 1, dimensions.size());
  Variables candidates = Filter(variables, [&](const Variable& v) {
    if (!v.tensor.ok() || &v == &chosen || StructOf(v) != StructOf(chosen)) return false;
    return std::ranges::equal(v.tensor->shape, dimensions.first(axes), {}, {},
                              &v1::Dimension::size) &&
           (NamesParticipants(FieldOf(v)) ||
            (v.tensor->holds_texts() && IsOneOf(FieldOf(v), "name names model models layers")));
  });
  Prefer(candidates, [](auto& v) { return IsOneOf(FieldOf(v), "name"); });
  if (candidates.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ReadTexts(*candidates[0]->tensor));
  if (axes > 1) {
    LabelByParts(names, dimensions.first(axes));
  } else if (AreDistinct(names) && std::ranges::count(names, "") == 0) {
    dimensions[0].mutable_labels()->Add(names.begin(), names.end());
  }
  if (dimensions[0].labels().empty()) {
    importing.Note(
        "The names in ", Quoted(candidates[0]->name),
        " do not tell the participants apart, so these stay unnamed, in the file's order.");
  }
  return absl::OkStatus();
}

}  // namespace likeness::store
