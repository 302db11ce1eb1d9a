#include "services/store/formats/arrays/array_table.h"

#include <algorithm>

#include "common/data/names.h"
#include "common/data/spelling.h"
#include "common/data/table_builder.h"
#include "common/errors/wording.h"
#include "services/store/formats/arrays/matlab_import.h"
#include "services/store/formats/arrays/npy.h"
#include "services/store/formats/arrays/variables.h"

namespace likeness::store {
namespace {

// More would be features or samples.
constexpr int64_t kMostColumns = 32;

absl::StatusOr<Variable> NpyVariable(const v1::File& file, Context& context) {
  absl::StatusOr<Tensor> tensor = ParseNpy(BytesOf(file, context));
  if (absl::IsNotFound(tensor.status())) return BadInput(tensor.status().message());
  RETURN_IF_ERROR(tensor.status());
  return Variable{"", std::move(tensor)};
}

absl::StatusOr<Variable> ChooseVariable(std::span<const Variable> variables, Importing& importing) {
  const std::string& wanted = importing.request.variable();
  std::vector<const Variable*> fitting;
  std::vector<std::string> names;
  for (const Variable& variable : variables) {
    names.push_back(variable.name);
    if (wanted.empty() ? variables.size() == 1 || NamesTrialLabels(variable)
                       : variable.name == wanted || FieldOf(variable) == wanted) {
      fitting.push_back(&variable);
    }
  }
  if (fitting.size() != 1) {
    return AtField("variable", BadInput("It holds ", QuotedList(names, 20),
                                        ". Name the variable with the table, as FILE:VARIABLE."));
  }
  if (const absl::Status& status = fitting[0]->tensor.status(); !status.ok()) {
    return BadInput("Variable ", Quoted(fitting[0]->name), " cannot be read: ", status.message());
  }
  return *fitting[0];
}

}  // namespace

bool NamesTrialLabels(const Variable& variable) {
  return IsOneOf(FieldOf(variable), "y labels condition conditions classes targets");
}

absl::StatusOr<v1::Column> ColumnOf(std::string_view name, const Tensor& vector, Context& context) {
  RETURN_IF_ERROR(CheckRowCount(vector.elements(), "rows"));
  RETURN_IF_ERROR(context.RequireMemory(2.0 * vector.elements() * vector.element_bytes, name));
  v1::Column column;
  column.set_name(name);
  if (vector.holds_texts()) {
    ASSIGN_OR_RETURN(std::vector<std::string> texts, ReadTexts(vector));
    for (std::string& text : texts) column.add_texts(Composed(std::move(text)));
    return column;
  }
  std::vector<double> numbers(vector.elements());
  RETURN_IF_ERROR(TensorReader<double>(vector, kChunkBytes).Read(0, numbers));
  column.mutable_numbers()->Add(numbers.begin(), numbers.end());
  return column;
}

absl::StatusOr<v1::Table> ReadArrayAsTable(const v1::File& file, FileFormat format,
                                           Importing& importing) {
  Variable variable;
  if (format == FileFormat::kNpy) {
    ASSIGN_OR_RETURN(variable, NpyVariable(file, importing.context));
  } else {
    ASSIGN_OR_RETURN(const auto variables, ReadVariables(file, format, importing.context));
    ASSIGN_OR_RETURN(std::optional<v1::Table> exported, ReadExportedTable(variables, importing));
    if (exported) return *std::move(exported);
    ASSIGN_OR_RETURN(variable, ChooseVariable(variables, importing));
  }
  Tensor tensor = *variable.tensor;
  v1::Table table;
  if (std::ranges::count(tensor.shape, tensor.elements()) > 0) {
    const std::string_view name = variable.name.empty() ? "column1" : FieldOf(variable);
    ASSIGN_OR_RETURN(*table.add_columns(), ColumnOf(name, tensor, importing.context));
    return table;
  }
  if (tensor.rank() != 2 || tensor.shape[1] > kMostColumns) {
    return BadInput("It holds an array of ", tensor.ShapeText(),
                    ", which is no table. Import it as features, RDMs or epochs, or give a vector "
                    "or a CSV file.");
  }
  const int64_t columns = std::exchange(tensor.shape[1], 1);
  for (int64_t column = 1; column <= columns; ++column) {
    ASSIGN_OR_RETURN(*table.add_columns(),
                     ColumnOf(absl::StrCat("column", column), tensor, importing.context));
    tensor.offset += tensor.strides[1] * tensor.element_bytes;
  }
  return table;
}

}  // namespace likeness::store
