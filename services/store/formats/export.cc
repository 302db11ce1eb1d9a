#include "services/store/formats/export.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "common/data/array.h"
#include "common/data/kinds.h"
#include "common/data/names.h"
#include "common/data/table.h"
#include "common/eeg/parts.h"
#include "common/errors/wording.h"
#include "common/models/records.h"
#include "services/store/formats/arrays/matlab_export.h"
#include "services/store/formats/arrays/npy.h"
#include "services/store/formats/arrays/rsatoolbox.h"
#include "services/store/formats/generator_mark.h"
#include "services/store/formats/text/sheet_export.h"

namespace likeness::store {
namespace {

absl::Status WriteBytes(const v1::File& file, std::string_view suffix, ExportSink sink,
                        Context& context) {
  if (file.chunks().empty()) return sink(suffix, "");
  std::string bytes;
  for (const v1::Chunk& chunk : file.chunks()) {
    RETURN_IF_ERROR(context.KeepGoing());
    bytes.resize(chunk.size());
    RETURN_IF_ERROR(context.chunks().Read(chunk, 0, bytes));
    RETURN_IF_ERROR(sink(suffix, bytes));
  }
  return absl::OkStatus();
}

absl::Status WriteFolder(const google::protobuf::RepeatedPtrField<v1::File>& files, ExportSink sink,
                         Context& context) {
  for (const v1::File& file : files) RETURN_IF_ERROR(CheckRelativePath(file.path()));
  for (const v1::File& file : files)
    RETURN_IF_ERROR(WriteBytes(file, "/" + file.path(), sink, context));
  return absl::OkStatus();
}

v1::Table TableOf(const v1::StimulusSet& set) {
  v1::Table table;
  v1::Column& ids = *table.add_columns();
  ids.set_name(FindColumn(set.attributes(), "id") ? kStimulusDimension : "id");
  *ids.mutable_texts() = set.ids();
  table.mutable_columns()->MergeFrom(set.attributes());
  return table;
}

absl::Status WriteAs(const v1::Data& data, std::string_view format, ExportSink sink,
                     Context& context) {
  if (data.has_file()) return WriteBytes(data.file(), "", sink, context);
  const auto& files = data.has_model() ? data.model().files() : data.stimulus_set().images();
  if (format.empty() && !files.empty()) {
    RETURN_IF_ERROR(WriteFolder(files, sink, context));
    if (data.model().architecture().empty() && data.model().licence().empty()) {
      return absl::OkStatus();
    }
    return sink(absl::StrCat("/", kModelRecord), WriteModelRecord(data.model()));
  }
  if (format == "npy" && data.has_array()) return WriteNpy(data.array(), sink, context);
  if (IsOneOf(format, "h5 hdf5") && data.has_array()) return WriteRsatoolbox(data, sink, context);
  if (IsOneOf(format, "csv tsv xlsx mat mat73") && !data.has_model()) {
    v1::Data rows;
    if (data.has_stimulus_set()) *rows.mutable_table() = TableOf(data.stimulus_set());
    const v1::Data& written = data.has_stimulus_set() ? rows : data;
    return format.starts_with("mat") ? WriteMatlab(written, format == "mat73", sink, context)
                                     : WriteSheet(written, format, sink, context);
  }
  if (data.has_model() && files.empty()) return BadInput("This model has no files.");
  return AtField(
      "format",
      BadInput("It (", Summarise(data), ") cannot be written as ",
               format.empty() ? "a folder" : Quoted(format), ". Use ",
               data.has_array()   ? "a name that ends in .npy, .csv, .tsv, .xlsx, .mat or .h5."
               : data.has_model() ? "a folder's name, without an extension."
               : files.empty()
                   ? "a name that ends in .csv, .tsv, .xlsx or .mat."
                   : "a name that ends in .csv, .tsv, .xlsx or .mat, or a folder's name."));
}

}  // namespace

absl::Status Export(const v1::ExportRequest& request, ExportSink sink, Context& context) {
  const std::string format = absl::AsciiStrToLower(absl::StripPrefix(request.format(), "."));
  const v1::Input& data = request.data();
  if (request.part().empty()) {
    const std::optional<v1::Data> marked =
        IsOneOf(format, "csv tsv xlsx h5 hdf5") ? WithGeneratorMarked(data.value()) : std::nullopt;
    return Within(data.label(), WriteAs(marked ? *marked : data.value(), format, sink, context));
  }
  absl::StatusOr<v1::Table> table = eeg::PartOf(data.value().array(), request.part());
  RETURN_IF_ERROR(AtField("part", Within(data.label(), table.status())));
  v1::Data part;
  *part.mutable_table() = *std::move(table);
  return Within(data.label(), WriteAs(part, format, sink, context));
}

}  // namespace likeness::store
