#include "services/store/formats/arrays/matlab_import.h"

#include <google/protobuf/json/json.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/data/array.h"
#include "common/data/kinds.h"
#include "common/errors/wording.h"
#include "services/store/formats/arrays/array_table.h"
#include "services/store/formats/arrays/matlab_layout.h"
#include "services/store/formats/labels.h"

namespace likeness::store {
namespace {

constexpr double kBytesPerCell = 64;

template <typename... Pieces>
absl::Status Misfit(const Pieces&... pieces) {
  return BadInput(pieces..., " Correct that in MATLAB, or save the file without ",
                  Quoted(kRecordVariable), " to have it read as any other.");
}

// A file's variables, and which of them have been read.
class Workspace {
 public:
  Workspace(std::span<const Variable> variables, Importing& importing) : importing_(importing) {
    for (const Variable& variable : variables) unread_.push_back(&variable);
  }

  // Null unless there is such an array, or vector of cells.
  const Tensor* Take(std::string_view name) {
    const auto found = std::ranges::find(unread_, name, &Variable::name);
    if (found == unread_.end() || !(*found)->tensor.ok()) return nullptr;
    const Tensor* tensor = &*(*found)->tensor;
    if ((*found)->container_axes > 0 && tensor->rank() > 1) return nullptr;
    unread_.erase(found);
    return tensor;
  }

  // Empty unless there is one, and the request is for its data.
  absl::StatusOr<v1::Data> TakeRecord() {
    v1::Data record;
    const Tensor* text = Take(kRecordVariable);
    if (text == nullptr) return record;
    ASSIGN_OR_RETURN(const std::vector<std::string> json, ReadTexts(*text));
    const google::protobuf::json::ParseOptions options = {.ignore_unknown_fields = true};
    bool valid = json.size() == 1 &&
                 google::protobuf::json::JsonStringToMessage(json[0], &record, options).ok();
    for (const v1::Dimension& dimension : record.array().dimensions()) {
      valid &= dimension.size() > 0 && LabelCount(dimension) > 0;
    }
    if (!valid || (record.has_array() && record.array().dimensions().empty())) {
      return Misfit(Quoted(kRecordVariable), " has been changed.");
    }
    Take(kDimensionsVariable);
    const std::string& wanted = importing_.request.variable();
    return wanted.empty() || wanted == MainVariable(record) ? record : v1::Data();
  }

  // Fills `columns`, as the record has them, from the fields of the struct `name`.
  absl::Status TakeColumns(std::string_view name, Columns& columns) {
    const std::string prefix = absl::StrCat(name, ".");
    std::vector<std::string> fields = FieldsOfColumns(columns);
    std::map<std::string, v1::Column> seen;
    const std::set<std::string> recorded(fields.begin(), fields.end());
    for (const Variable* variable : unread_) {
      if (!variable->name.starts_with(prefix)) continue;
      const std::string field = variable->name.substr(prefix.size());
      if (!variable->tensor.ok() || variable->tensor->rank() > 1 || field.ends_with(')')) {
        return Misfit(Quoted(variable->name), " is no vector of numbers or cell array of texts.");
      }
      ASSIGN_OR_RETURN(seen[field], ColumnOf(field, *variable->tensor, importing_.context));
      if (recorded.contains(field)) continue;
      fields.push_back(field);
      columns.Add()->set_name(field);
    }
    std::erase_if(unread_, [&](const Variable* v) { return v->name.starts_with(prefix); });
    if (seen.empty()) return absl::OkStatus();

    const std::string first = seen.begin()->first;
    const int rows = RowCount(seen.begin()->second);
    RETURN_IF_ERROR(importing_.context.RequireMemory(kBytesPerCell * rows * columns.size(),
                                                     "Holding its columns"));
    Columns filled;
    for (int i = 0; i < columns.size(); ++i) {
      v1::Column& column = columns[i];
      if (const auto found = seen.find(fields[i]); found != seen.end()) {
        if (RowCount(found->second) != rows) {
          return Misfit(Quoted(prefix + fields[i]), " has ", RowCount(found->second), " rows, and ",
                        Quoted(prefix + first), " has ", rows, ".");
        }
        *column.mutable_numbers() = found->second.numbers();
        *column.mutable_texts() = found->second.texts();
      } else if (column.texts().empty()) {
        continue;  // It was removed in MATLAB.
      } else {     // Only the record shows a column of empty texts.
        column.clear_texts();
        while (column.texts_size() < rows) column.add_texts();
      }
      *filled.Add() = std::move(column);
    }
    columns = std::move(filled);
    return absl::OkStatus();
  }

  void NoteUnread() const {
    std::vector<std::string> names;
    for (const Variable* variable : unread_) names.push_back(variable->name);
    if (!names.empty()) importing_.Note("These variables were not read: ", QuotedList(names), ".");
  }

 private:
  std::vector<const Variable*> unread_;
  Importing& importing_;
};

// False if the times are not those of the record.
absl::StatusOr<bool> TakeDimension(const DimensionVariables& names, Workspace& workspace,
                                   v1::Dimension& dimension, Context& context) {
  const Tensor* labels = workspace.Take(names.labels);
  if (labels && dimension.has_timing() && !labels->holds_texts()) {
    ASSIGN_OR_RETURN(const v1::Column times, ColumnOf(names.labels, *labels, context));
    if (!std::ranges::equal(times.numbers(), TimesOf(dimension))) return false;
  } else if (labels) {
    ASSIGN_OR_RETURN(const std::vector<std::string> texts, ReadTexts(*labels));
    dimension.mutable_labels()->Assign(texts.begin(), texts.end());
  }
  Columns& attributes = *dimension.mutable_attributes();
  RETURN_IF_ERROR(workspace.TakeColumns(names.attributes, attributes));
  // The struct may have been left out.
  attributes.erase(std::remove_if(attributes.begin(), attributes.end(),
                                  [](const v1::Column& column) { return RowCount(column) == 0; }),
                   attributes.end());
  if (dimension.timing().has_events()) {
    v1::Table& events = *dimension.mutable_timing()->mutable_events();
    RETURN_IF_ERROR(workspace.TakeColumns(names.events, *events.mutable_columns()));
  }
  if (const absl::Status valid = Validate(dimension); !valid.ok()) return Misfit(valid.message());
  return true;
}

}  // namespace

absl::StatusOr<std::optional<LabelledTensor>> ReadExportedArray(std::span<const Variable> variables,
                                                                Importing& importing) {
  Workspace workspace(variables, importing);
  ASSIGN_OR_RETURN(const v1::Data record, workspace.TakeRecord());
  const Tensor* values = record.has_array() ? workspace.Take(MainVariable(record)) : nullptr;
  if (values == nullptr || values->holds_texts()) return std::nullopt;
  const v1::Array& array = record.array();
  const auto changed = [&](std::string_view what) {
    importing.Note("Its ", what,
                   " have changed since it was exported, so it was read as any MATLAB file is.");
    return std::nullopt;
  };
  std::vector<int64_t> squeezed = MatlabShape(array);
  std::erase(squeezed, 1);
  if (values->shape != squeezed) return changed("sizes");
  if (HoldsRdms(array) != (importing.request.content() == v1::CONTENT_RDMS)) {
    return BadInput(HoldsRdms(array) ? "It holds RDMs. Import it as rdms."
                                     : "It holds no RDMs. If it holds features, compute their RDM "
                                       "with `likeness rdm`.");
  }
  LabelledTensor exported = {*values, {array.dimensions().begin(), array.dimensions().end()}};
  exported.tensor.shape = MatlabShape(array);
  exported.tensor.SetStrides(/*column_major=*/true);
  if (HoldsRdms(array)) exported.tensor.RotateAxes(0, 2);
  const std::vector<DimensionVariables> names = VariablesOfDimensions(array);
  for (size_t axis = 0; axis < names.size(); ++axis) {
    ASSIGN_OR_RETURN(
        const bool same_times,
        TakeDimension(names[axis], workspace, exported.dimensions[axis], importing.context));
    if (!same_times) return changed("times");
  }
  workspace.NoteUnread();
  return exported;
}

absl::StatusOr<std::optional<v1::Table>> ReadExportedTable(std::span<const Variable> variables,
                                                           Importing& importing) {
  Workspace workspace(variables, importing);
  ASSIGN_OR_RETURN(v1::Data record, workspace.TakeRecord());
  if (!record.has_table()) return std::nullopt;
  const std::string_view main = MainVariable(record);
  // As a `table` object, for one.
  if (std::ranges::count(variables, main, &Variable::name) > 0) {
    return Misfit(Quoted(main),
                  " is no struct of columns, as table2struct(t, 'ToScalar', true) is.");
  }
  RETURN_IF_ERROR(workspace.TakeColumns(main, *record.mutable_table()->mutable_columns()));
  workspace.NoteUnread();
  return std::move(*record.mutable_table());
}

}  // namespace likeness::store
