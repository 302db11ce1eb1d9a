#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "common/data/chunks.h"
#include "common/data/json.h"
#include "common/errors/wording.h"
#include "services/store/formats/arrangements/rows.h"

namespace likeness::store {
namespace {

using Json = nlohmann::json;

// A node of the tree, with its key, in the worst case.
constexpr double kBytesPerValue = 150;

// Before any tree is built.
absl::Status CheckLimits(std::string_view text, const Context& context) {
  const JsonSize size(text);
  if (size.depth > kDeepestJson)
    return BadInput("It is nested over ", kDeepestJson, " deep, as no export is.");
  return context.RequireMemory(2.0 * text.size() + size.values * kBytesPerValue,
                               "Reading it as JSON");
}

// These give null, nothing and NaN for what is absent or of another type.
const Json& Member(const Json& object, std::string_view key) {
  static const Json* const null = new Json;
  const auto found = object.find(key);
  return found == object.end() ? *null : *found;
}

std::span<const Json> List(const Json& value) {
  return value.is_array() ? std::span(value.get_ref<const Json::array_t&>())
                          : std::span<const Json>();
}

std::string Text(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.is_number() ? value.dump() : "";
}

double Number(const Json& value) { return value.is_number() ? value.get<double>() : NAN; }

bool IsTask(const Json& value) {
  return Member(value, "task").is_object() || Member(value, "stimuli").is_array();
}

// The tasks of one participant: all of the experiment's, or a single one.
std::span<const Json> TasksOf(const Json& participation) {
  return IsTask(participation) ? std::span(&participation, 1)
                               : List(Member(participation, "tasks"));
}

bool IsArrangement(const Json& task) {
  const std::string type = Text(Member(Member(task, "task"), "task_type"));
  return type == "multiarrange" || (type.empty() && task.contains("rdm"));
}

absl::Status ReadTask(const Json& task, const Sitting& sitting, Importing& importing,
                      ArrangementRows& rows) {
  std::vector<std::string> names;
  std::map<std::string, int> by_id;
  for (const Json& stimulus : List(Member(task, "stimuli"))) {
    by_id.emplace(Text(Member(stimulus, "id")), names.size());
    names.push_back(Text(Member(stimulus, "name")));
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> ids, ArrangedIds(std::move(names)));
  const int before = rows.rows_of_file();
  int number = 0;
  for (const Json& trial : List(Member(task, "trials"))) {
    ++number;
    for (const Json& position : List(Member(trial, "positions"))) {
      const std::string id = Text(Member(position, "id"));
      const auto found = by_id.find(id);
      if (id.empty() || found == by_id.end()) {
        return BadInput("Trial ", number, " places ", Quoted(id),
                        ", which is not among the task's ",
                        "stimuli. Export the matrix (mat) structure instead.");
      }
      RETURN_IF_ERROR(rows.AddPosition(sitting, number, ids[found->second],
                                       Number(Member(position, "x")),
                                       Number(Member(position, "y"))));
    }
  }
  std::vector<double> rdm;
  for (const Json& value : List(Member(task, "rdm"))) rdm.push_back(Number(value));
  if (rows.rows_of_file() == before && !rdm.empty())
    RETURN_IF_ERROR(rows.AddDistances(sitting, 1, ids, rdm));

  const std::string status = Text(Member(task, "status"));
  const std::string who =
      sitting.participant.empty() ? "The participant" : Quoted(sitting.participant);
  if (rows.rows_of_file() == before) {
    importing.Note(who, " arranged nothing in ", Quoted(sitting.task), ".");
  } else if (!status.empty() && status != "finished") {
    importing.Note(who, " did not finish ", Quoted(sitting.task), ". The trials so far were read.");
  }
  return absl::OkStatus();
}

absl::Status ReadParticipation(const Json& participation, Sitting sitting, Importing& importing,
                               ArrangementRows& rows) {
  std::map<std::string, int> uses;
  for (const Json& task : TasksOf(participation)) {
    if (!IsArrangement(task)) continue;
    sitting.task = Text(Member(Member(task, "task"), "name"));
    if (const int use = ++uses[sitting.task]; use > 1)
      absl::StrAppend(&sitting.task, " (", use, ")");
    RETURN_IF_ERROR(
        Within(absl::StrCat(Quoted(sitting.participant), ", task ", Quoted(sitting.task)),
               ReadTask(task, sitting, importing, rows)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadMeadowsJson(const v1::File& file, Importing& importing, ArrangementRows& rows) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(file, importing.context));
  RETURN_IF_ERROR(CheckLimits(text, importing.context));
  const Json root = ParseJson(text);
  if (root.is_discarded()) return BadInput("It is not JSON, or is cut short. Download it again.");
  if (!TasksOf(root).empty()) {
    return ReadParticipation(root, {NicknameOrTaskIn(file.path())}, importing, rows);
  }
  if (!root.is_object()) return absl::OkStatus();
  for (const auto& [nickname, participation] : root.items()) {
    if (nickname.starts_with("preview") && root.size() > 1) {
      importing.Note("Left out ", Quoted(nickname), ", which is the researcher's own preview.");
    } else {
      RETURN_IF_ERROR(ReadParticipation(participation, {nickname}, importing, rows));
    }
  }
  return absl::OkStatus();
}

}  // namespace likeness::store
