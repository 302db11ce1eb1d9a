#include "clients/cli/results/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "clients/cli/results/preview.h"
#include "clients/cli/terminal/text.h"
#include "common/data/array.h"
#include "common/data/kinds.h"
#include "common/data/table.h"
#include "common/eeg/layout.h"
#include "common/eeg/parts.h"
#include "google/protobuf/util/time_util.h"

namespace likeness::cli {
namespace {

using Json = nlohmann::ordered_json;
using google::protobuf::util::TimeUtil;

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

// The object without its closing brace, for more members to follow.
std::string DumpOpen(const Json& object) {
  std::string text = Dump(object);
  text.pop_back();
  return text;
}

Json Cell(const v1::Column& column, int row) {
  if (!column.texts().empty()) return column.texts().at(row);
  const double value = column.numbers().at(row);
  return IsWhole(value) ? Json(static_cast<int64_t>(value)) : Json(value);
}

Json Rows(const v1::Table& table) {
  Json rows = Json::array();
  for (int row = 0; row < RowCount(table); ++row) {
    Json::object_t cells;
    for (const v1::Column& column : table.columns()) {
      cells.emplace_back(column.name(), Cell(column, row));
    }
    rows.push_back(std::move(cells));
  }
  return rows;
}

Json Attributes(const Columns& columns) {
  Json attributes = Json::object();
  for (const v1::Column& column : columns) {
    Json& values = attributes[column.name()];
    for (int row = 0; row < RowCount(column); ++row) values.push_back(Cell(column, row));
  }
  return attributes;
}

// Adds all of the data but an array's elements and files' bytes.
void Describe(const v1::Data& data, Json& json) {
  json["summary"] = Summarise(data);
  if (data.has_table()) json["rows"] = Rows(data.table());
  if (data.has_file()) json["path"] = data.file().path();
  if (data.has_stimulus_set()) {
    json["ids"] = ToVector(data.stimulus_set().ids());
    json["attributes"] = Attributes(data.stimulus_set().attributes());
  }
  if (data.has_model()) {
    json["source"] = data.model().source();
    json["revision"] = data.model().revision();
    json["architecture"] = data.model().architecture();
    json["licence"] = data.model().licence();
  }
  for (const v1::Dimension& dimension : data.array().dimensions()) {
    json["dimensions"].push_back({{"name", dimension.name()},
                                  {"size", dimension.size()},
                                  {"labels", ToVector(dimension.labels())},
                                  {"attributes", Attributes(dimension.attributes())}});
    if (const v1::Origin& origin = dimension.origin(); dimension.has_origin()) {
      json["dimensions"].back()["origin"] = {{"model", origin.model()},
                                             {"fingerprint", origin.fingerprint()},
                                             {"layer", origin.layer()},
                                             {"options", ToVector(origin.options())}};
    }
    if (!dimension.has_timing()) continue;
    json["dimensions"].back()["rate"] = dimension.timing().rate();
    json["dimensions"].back()["start"] = dimension.timing().start();
  }
  if (!eeg::CheckRecording(data.array()).ok()) return;
  for (const char* part : {"runs", "events"}) {
    json[part] = Rows(eeg::PartOf(data.array(), part).value_or(v1::Table()));
  }
}

Json Describe(const v1::Provenance& provenance) {
  const Json request = Json::parse(provenance.request(), nullptr, /*allow_exceptions=*/false);
  return {{"method", provenance.method()},
          {"request", request.is_discarded() ? Json() : request},
          {"build", provenance.build()},
          {"device", provenance.device()},
          {"precision", provenance.precision()},
          {"key", provenance.key()},
          {"create_time", TimeUtil::ToString(provenance.create_time())}};
}

Json Describe(const v1::Item& item) {
  return {
      {"name", ShortName(item.name())}, {"version", item.version()},
      {"resource", item.name()},        {"digest", item.digest()},
      {"summary", item.summary()},      {"create_time", TimeUtil::ToString(item.create_time())}};
}

Json Describe(const Operation& operation) {
  const v1::JobMetadata job = MetadataOf(operation);
  Json json = {{"operation", operation.name()},
               {"command", job.command()},
               {"state", StateOf(job)},
               {"holder", job.holder()},
               {"create_time", TimeUtil::ToString(job.create_time())}};
  if (job.has_end_time()) json["end_time"] = TimeUtil::ToString(job.end_time());
  if (!job.parent().empty()) json["parent"] = job.parent();
  if (operation.has_error()) json["error"] = operation.error().message();
  if (!operation.done()) {
    json["progress"] = {{"stage", job.progress().stage()},
                        {"done", job.progress().done()},
                        {"total", job.progress().total()}};
  }
  return json;
}

Json Describe(const v1::Output& output) {
  Json json = {{"name", output.name()}, {"title", output.title()}, {"digest", output.digest()}};
  if (!output.item().empty()) json["item"] = output.item();
  const v1::Bars& bars = output.figure().bars();
  if (bars.has_band_lower() && bars.has_band_upper()) {
    json["noise_ceiling"] = {{"lower", bars.band_lower()}, {"upper", bars.band_upper()}};
  }
  Describe(output.data(), json);
  return json;
}

template <typename T>
Json DescribeAll(std::span<const T> things) {
  Json list = Json::array();
  for (const T& thing : things) list.push_back(Describe(thing));
  return list;
}

// As lists within lists, one level for each dimension.
absl::Status PrintElements(Connection& connection, const v1::Output& output) {
  const auto& dimensions = output.data().array().dimensions();
  v1::ReadArrayRequest request;
  request.mutable_array()->set_digest(output.digest());
  Print(std::string(dimensions.size(), '['));
  int64_t index = 0;
  RETURN_IF_ERROR(ReadElements(connection, request, [&](double element) {
    if (index > 0) {
      int ended = 0;
      int64_t rest = index;
      for (int i = dimensions.size() - 1; i > 0 && rest % dimensions[i].size() == 0; --i) {
        rest /= dimensions[i].size();
        ++ended;
      }
      Print(absl::StrCat(std::string(ended, ']'), ",", std::string(ended, '[')));
    }
    ++index;
    Print(std::isfinite(element) ? FormatNumber(element) : "null");
  }));
  Print(std::string(dimensions.size(), ']'));
  return absl::OkStatus();
}

}  // namespace

std::string ToJson(const v1::Table& table) { return Dump(Rows(table)) + "\n"; }
std::string ToJson(const Operation& operation) { return Dump(Describe(operation)) + "\n"; }
std::string ToJson(std::span<const Operation> all) { return Dump(DescribeAll(all)) + "\n"; }
std::string ToJson(std::span<const v1::Item> items) { return Dump(DescribeAll(items)) + "\n"; }

std::string ToJson(const v1::Item& item, std::span<const v1::Item> versions) {
  Json json = Describe(item);
  Describe(item.data(), json);
  json["provenance"] = item.has_provenance() ? Describe(item.provenance()) : Json();
  json["versions"] = DescribeAll(versions);
  return Dump(json) + "\n";
}

absl::Status PrintJson(Connection& connection, const v1::Result& result,
                       std::span<const std::string> files) {
  Print(DumpOpen({{"finding", result.finding()},
                  {"methods", result.methods()},
                  {"notes", ToVector(result.notes())},
                  {"cached", result.cached()},
                  {"provenance", Describe(result.provenance())},
                  {"files", std::vector(files.begin(), files.end())}}));
  Print(R"(,"outputs":[)");
  for (const v1::Output& output : result.outputs()) {
    if (&output != &result.outputs(0)) Print(",");
    Print(DumpOpen(Describe(output)));
    if (output.data().has_array() && files.empty()) {
      Print(R"(,"values":)");
      RETURN_IF_ERROR(PrintElements(connection, output));
    }
    Print("}");
  }
  Print("]}\n");
  return absl::OkStatus();
}

}  // namespace likeness::cli
