#include "services/store/formats/arrays/child_parser.h"

#include <algorithm>

#include "services/store/formats/arrays/npy.h"

namespace likeness::store {
namespace {

Variable VariableOf(const ParsedRecord& record, std::shared_ptr<const void> owner) {
  Variable variable;
  variable.name = record.name;
  if (record.header.kind != Record::kArray) {
    variable.tensor = record.header.kind == Record::kUnsupported
                          ? absl::UnimplementedError(Printable(record.content))
                          : BadInput("It cannot be read: ", Printable(record.content), ".");
    return variable;
  }
  variable.tensor = ParseNpy(BytesOf(record.content, std::move(owner)));
  if (absl::IsNotFound(variable.tensor.status()))
    variable.tensor = absl::UnimplementedError("empty");
  if (!variable.tensor.ok()) return variable;
  Tensor& tensor = *variable.tensor;
  const int axes = std::clamp(record.header.container_axes, 0, tensor.rank());
  variable.container_axes = axes;
  std::reverse(tensor.shape.end() - axes, tensor.shape.end());
  std::reverse(tensor.strides.end() - axes, tensor.strides.end());
  tensor.RotateAxes(0, tensor.rank() - axes);
  return variable;
}

}  // namespace

absl::StatusOr<ParsedFile> ParseInChild(std::string_view job, const Bytes& file, Context& context) {
  ASSIGN_OR_RETURN(const ChildOutput output, RunChild(job, file, context));
  ParsedFile parsed = {.owner = output.owner};
  for (std::string_view rest = output.bytes; !rest.empty();) {
    ParsedRecord& record = parsed.records.emplace_back();
    record.header = Take<Record>(rest);
    record.name = Printable(TakeBytes(rest, record.header.name_bytes));
    record.content = TakeBytes(rest, record.header.content_bytes);
  }
  return parsed;
}

absl::StatusOr<std::vector<Variable>> ReadVariables(const v1::File& file, FileFormat format,
                                                    Context& context) {
  const std::string_view job = format == FileFormat::kNpz    ? "npz"
                               : format == FileFormat::kHdf5 ? "hdf5"
                                                             : "matlab";
  ASSIGN_OR_RETURN(const ParsedFile parsed, ParseInChild(job, BytesOf(file, context), context));
  std::vector<Variable> variables;
  for (const ParsedRecord& record : parsed.records)
    variables.push_back(VariableOf(record, parsed.owner));
  return variables;
}

}  // namespace likeness::store
