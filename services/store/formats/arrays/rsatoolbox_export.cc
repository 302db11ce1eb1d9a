#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/data/array.h"
#include "common/data/kinds.h"
#include "common/data/label_at.h"
#include "services/store/formats/arrays/rsatoolbox.h"
#include "services/store/formats/labels.h"

namespace likeness::store {
namespace {

constexpr std::string_view kZero = {"\0", 1};

// HDF5 takes a slash, or a lone dot, for a path.
std::string DescriptorName(std::string_view name) {
  return name == "." ? "_" : absl::StrReplaceAll(name, {{"/", "_"}, {"\t", "_"}, {kZero, "_"}});
}

// What likeness-parse is to write.
class Entries {
 public:
  void AddText(std::string_view name, std::string_view text) {
    Add({Hdf5Entry::kTexts}, name, std::string(text) + '\0');
  }

  absl::Status AddMatrix(std::string_view name, const v1::Array& array, Context& context) {
    RETURN_IF_ERROR(context.RequireMemory(4.0 * ElementCount(array) * sizeof(double),
                                          "Unlike an npy file, which streams, its HDF5 file"));
    ASSIGN_OR_RETURN(const std::vector<double> values, ReadArray<double>(array, context));
    const uint64_t columns = array.dimensions().rbegin()->size();
    Add({Hdf5Entry::kDoubles, 2, {values.size() / columns, columns}}, name, BytesIn(values));
    return absl::OkStatus();
  }

  void AddGroup(std::string_view group, const Columns& descriptors) {
    Add({Hdf5Entry::kGroup}, group, "");
    std::set<std::string> names;
    for (const v1::Column& column : descriptors) {
      std::string name = DescriptorName(column.name());
      while (!names.insert(name).second) name += '_';
      AddDescriptor(name, column);
    }
  }

  std::string_view bytes() const { return bytes_; }

 private:
  void AddDescriptor(std::string_view name, const v1::Column& column) {
    const auto add = [&](Hdf5Entry::Kind kind, std::string_view content) {
      Add({kind, 1, {static_cast<uint64_t>(RowCount(column))}}, name, content);
    };
    const auto& numbers = column.numbers();
    if (numbers.empty()) {
      std::string texts;
      for (const std::string& text : column.texts())
        absl::StrAppend(&texts, absl::StrReplaceAll(text, {{kZero, " "}}), kZero);
      add(Hdf5Entry::kTexts, texts);
    } else if (std::ranges::all_of(
                   numbers, [](double x) { return std::abs(x) < 1e15 && x == std::trunc(x); })) {
      add(Hdf5Entry::kIntegers, BytesIn(std::vector<int64_t>(numbers.begin(), numbers.end())));
    } else {
      add(Hdf5Entry::kDoubles, BytesIn(numbers));
    }
  }

  void Add(Hdf5Entry entry, std::string_view name, std::string_view content) {
    entry.name_bytes = name.size();
    entry.content_bytes = content.size();
    absl::StrAppend(&bytes_, BytesIn(std::span(&entry, 1)), name, content);
  }

  std::string bytes_;
};

v1::Column LabelColumn(const v1::Dimension& dimension, std::string_view name) {
  v1::Column column;
  column.set_name(name);
  for (int64_t i = 0; i < LabelCount(dimension); ++i) column.add_texts(LabelAt(dimension, i));
  return column;
}

Columns DescriptorsOf(const v1::Dimension& dimension, std::string_view labels) {
  Columns columns;
  if (!dimension.labels().empty()) *columns.Add() = LabelColumn(dimension, labels);
  columns.MergeFrom(dimension.attributes());
  return columns;
}

// rsatoolbox has one list of RDMs, so each leading dimension becomes a descriptor. Those come
// first, and then their attributes.
Columns RdmDescriptors(const v1::Array& array) {
  const int leading = array.dimensions_size() - 1;
  if (leading == 1) return DescriptorsOf(array.dimensions(0), array.dimensions(0).name());
  const int64_t rdms = ElementCount(array) / array.dimensions(leading).size();
  Columns labels, attributes;
  int64_t stride = rdms;
  for (int axis = 0; axis < leading; ++axis) {
    const v1::Dimension& dimension = array.dimensions(axis);
    stride /= dimension.size();
    std::vector<int> rows(rdms);
    for (int64_t i = 0; i < rdms; ++i) rows[i] = i / stride % dimension.size();
    Columns own;
    *own.Add() = LabelColumn(dimension, dimension.name());
    labels.MergeFrom(SelectRows(own, rows));
    attributes.MergeFrom(SelectRows(dimension.attributes(), rows));
  }
  labels.MergeFrom(attributes);
  return labels;
}

}  // namespace

absl::Status WriteRsatoolbox(const v1::Data& data, ExportSink sink, Context& context) {
  const v1::Array& array = data.array();
  const v1::Dimension& last = *array.dimensions().rbegin();
  Entries entries;
  if (HoldsRdms(array)) {
    std::vector<std::string> leading;
    for (int axis = 0; axis + 1 < array.dimensions_size(); ++axis)
      leading.push_back(DescriptorName(array.dimensions(axis).name()));
    entries.AddText(kDimensionsAttribute, absl::StrJoin(leading, "\t"));
    entries.AddText("dissimilarity_measure", "dissimilarity");
    RETURN_IF_ERROR(entries.AddMatrix("dissimilarities", array, context));
    entries.AddGroup("rdm_descriptors", RdmDescriptors(array));
    entries.AddGroup("pattern_descriptors", DescriptorsOf(last, kIdDescriptor));
  } else if (array.dimensions_size() == 2) {
    entries.AddText(kDimensionsAttribute, "");
    entries.AddText("type", "Dataset");
    RETURN_IF_ERROR(entries.AddMatrix("measurements", array, context));
    entries.AddGroup("obs_descriptors", DescriptorsOf(array.dimensions(0), kIdDescriptor));
    entries.AddGroup("channel_descriptors", DescriptorsOf(last, kUnitDescriptor));
  } else {
    return AtField("format", BadInput("It (", Summarise(data),
                                      ") is neither RDMs nor features of two dimensions, which "
                                      "rsatoolbox's files hold. Write it as .npy."));
  }
  entries.AddGroup("descriptors", {});
  ASSIGN_OR_RETURN(const ChildOutput file,
                   RunChild("write-hdf5", BytesOf(entries.bytes(), nullptr), context));
  return sink("", file.bytes);
}

}  // namespace likeness::store
