#include "common/data/kinds.h"

#include <cmath>
#include <unordered_set>

#include "common/data/array.h"
#include "common/data/digest.h"
#include "common/data/table.h"
#include "common/errors/wording.h"

namespace likeness {
namespace {

constexpr int kMostDimensions = 16;
constexpr double kMostElements = 1e15;

template <typename Texts>
absl::Status CheckDistinct(const Texts& texts, std::string_view what) {
  std::unordered_set<std::string_view> seen;
  for (const std::string_view text : texts) {
    if (text.empty()) return BadInput("The ", what, " at position ", seen.size() + 1, " is empty.");
    if (!seen.insert(text).second) {
      return BadInput("The ", what, " ", Quoted(text), " occurs twice. Each must be distinct.");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckColumns(const Columns& columns, int64_t rows) {
  std::vector<std::string_view> names;
  for (const v1::Column& column : columns) {
    names.push_back(column.name());
    if (!column.numbers().empty() && !column.texts().empty()) {
      return BadInput("The column ", Quoted(column.name()), " has numbers and texts. Give one.");
    }
    if (RowCount(column) != rows) {
      return BadInput("The column ", Quoted(column.name()), " has ", RowCount(column),
                      " values, where ", rows, " are needed.");
    }
  }
  return CheckDistinct(names, "column name");
}

absl::Status CheckTable(const v1::Table& table) {
  int64_t lines = 0;
  for (const v1::RowSource& source : table.sources()) lines += source.lines_size();
  if (!table.sources().empty() && lines != RowCount(table)) {
    return BadInput("The table has ", RowCount(table), " rows, and its sources list ", lines, ".");
  }
  return CheckColumns(table.columns(), RowCount(table));
}

absl::Status CheckDimension(const v1::Dimension& dimension) {
  if (dimension.size() < 1) return BadInput("Its size must be at least 1.");
  const bool pairs = dimension.name() == kPairDimension;
  const int64_t labels = pairs ? StimuliForPairs(dimension.size()) : dimension.size();
  if (labels == 0) return BadInput("No number of stimuli has ", dimension.size(), " pairs.");
  if (!dimension.labels().empty() && dimension.labels_size() != labels) {
    return BadInput("It has ", dimension.labels_size(), " labels, where ", labels, " are needed.");
  }
  RETURN_IF_ERROR(CheckDistinct(dimension.labels(), "label"));
  const v1::Timing& timing = dimension.timing();
  if (!(timing.rate() >= 0) || !std::isfinite(timing.rate() + timing.start())) {
    return BadInput("Its rate and start must be finite, and its rate may not be negative.");
  }
  RETURN_IF_ERROR(Within("Its events", CheckTable(timing.events())));
  return CheckColumns(dimension.attributes(), labels);
}

absl::Status CheckArray(const v1::Array& array) {
  if (array.dimensions().empty() || array.dimensions_size() > kMostDimensions) {
    return BadInput("An array needs from 1 to ", kMostDimensions, " dimensions.");
  }
  if (!v1::ElementType_IsValid(array.element_type())) return BadInput("Unknown element type.");
  std::vector<std::string_view> names;
  double elements = 1;
  for (const v1::Dimension& dimension : array.dimensions()) {
    RETURN_IF_ERROR(Validate(dimension));
    names.push_back(dimension.name());
    elements *= dimension.size();
  }
  RETURN_IF_ERROR(CheckDistinct(names, "dimension name"));
  if (elements > kMostElements) return BadInput("An array may have at most 1e15 elements.");
  if (!array.chunks().empty() && !array.values().empty()) {
    return BadInput("An array has values or chunks, not both.");
  }
  const int64_t bytes =
      TotalBytes(array.chunks()) + int64_t{array.values_size()} * ElementBytes(array);
  if (bytes != ElementCount(array) * ElementBytes(array)) {
    return BadInput("The dimensions call for ", ElementCount(array), " elements, but there are ",
                    FormatNumber(1.0 * bytes / ElementBytes(array)), ".");
  }
  return absl::OkStatus();
}

absl::Status CheckStimuli(const v1::StimulusSet& set) {
  if (set.ids().empty()) return BadInput("A stimulus set needs at least one id.");
  if (!set.images().empty() && set.images_size() != set.ids_size()) {
    return BadInput("There are ", set.images_size(), " images for ", set.ids_size(), " ids.");
  }
  RETURN_IF_ERROR(CheckDistinct(set.ids(), "stimulus id"));
  return CheckColumns(set.attributes(), set.ids_size());
}

void CollectChunks(const google::protobuf::Message& message,
                   std::vector<const v1::Chunk*>& chunks) {
  if (const auto* chunk = google::protobuf::DynamicCastMessage<v1::Chunk>(&message)) {
    return chunks.push_back(chunk);
  }
  const auto* reflection = message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection->ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) {
      CollectChunks(reflection->GetMessage(message, field), chunks);
      continue;
    }
    for (int i = 0; i < reflection->FieldSize(message, field); ++i) {
      CollectChunks(reflection->GetRepeatedMessage(message, field, i), chunks);
    }
  }
}

}  // namespace

absl::Status Validate(const v1::Chunk& chunk) {
  if (IsDigest(chunk.digest()) && chunk.size() >= 1 && chunk.size() <= kChunkBytes) {
    return absl::OkStatus();
  }
  return BadInput("A chunk needs a SHA-256 in lower-case hexadecimal and a size from 1 to ",
                  kChunkBytes, ", not ", Quoted(chunk.digest()), " and ", chunk.size(), ".");
}

absl::Status Validate(const v1::Dimension& dimension) {
  return Within("Dimension " + Quoted(dimension.name()), CheckDimension(dimension));
}

absl::Status Validate(const v1::Data& data) {
  for (const v1::Chunk* chunk : ChunksIn(data)) RETURN_IF_ERROR(Validate(*chunk));
  if (data.has_array()) return CheckArray(data.array());
  if (data.has_table()) return CheckTable(data.table());
  if (data.has_stimulus_set()) return CheckStimuli(data.stimulus_set());
  if (data.has_file() || data.has_model()) return absl::OkStatus();
  return BadInput("The value is empty. Give a file, stimulus set, table, array or model.");
}

std::string_view CollectionOf(const v1::Data& data) {
  if (data.has_array()) return "arrays";
  if (data.has_table()) return "tables";
  if (data.has_stimulus_set()) return "stimulusSets";
  return data.has_model() ? "models" : "files";
}

std::string Summarise(const v1::Data& data) {
  if (data.has_file()) return "file of " + HumanBytes(TotalBytes(data.file().chunks()));
  if (data.has_model()) return "model from " + data.model().source();
  if (data.has_table()) {
    return absl::StrCat("table [row ", RowCount(data.table()), ", column ",
                        data.table().columns_size(), "]");
  }
  if (data.has_stimulus_set()) {
    return absl::StrCat(data.stimulus_set().ids_size(), " stimuli",
                        data.stimulus_set().images().empty() ? "" : " with images");
  }
  std::string summary = ElementBytes(data.array()) == sizeof(float) ? "float32 [" : "float64 [";
  for (const v1::Dimension& dimension : data.array().dimensions()) {
    absl::StrAppend(&summary, summary.ends_with('[') ? "" : ", ", dimension.name(), " ",
                    dimension.size());
    if (dimension.name() == kPairDimension) {
      // An RDM does not record whether they are stimuli or conditions.
      absl::StrAppend(&summary, " of ", StimuliForPairs(dimension.size()), " items");
    }
  }
  return summary + "]";
}

std::vector<const v1::Chunk*> ChunksIn(const google::protobuf::Message& message) {
  std::vector<const v1::Chunk*> chunks;
  CollectChunks(message, chunks);
  return chunks;
}

}  // namespace likeness
