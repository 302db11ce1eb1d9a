#include "clients/cli/results/delivery.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "clients/cli/files/data_argument.h"
#include "clients/cli/files/download.h"
#include "clients/cli/results/json.h"
#include "clients/cli/results/preview.h"
#include "clients/cli/terminal/text.h"
#include "common/data/array.h"
#include "common/data/kinds.h"
#include "common/data/names.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"

namespace likeness::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostFilesNamed = 12;

std::string FormatOf(const fs::path& file) {
  return file.has_extension() ? absl::AsciiStrToLower(file.extension().native().substr(1)) : "";
}

v1::ExportRequest ExportOf(std::string_view digest, std::string_view format) {
  v1::ExportRequest request;
  request.mutable_data()->set_digest(digest);
  request.set_format(format);
  return request;
}

// Only the server knows its formats, so it is asked to export a sample.
absl::Status TryFormat(Connection& connection, std::string_view format, Writes writes) {
  v1::ExportRequest request;
  request.set_format(format);
  v1::Data& sample = *request.mutable_data()->mutable_value();
  if (writes == Writes::kTable) {
    v1::Column& column = *sample.mutable_table()->add_columns();
    column.set_name("name");
    column.add_texts("sample");
  } else {
    *sample.mutable_array()->add_dimensions() = MakePairDimension(2);
    sample.mutable_array()->add_values(1);
  }
  v1::ExportResponse ignored;
  const absl::Status status = connection.Receive(request, ignored, absl::OkStatus);
  if (FieldAtFault(status) != "format") return status;
  // The refusal describes the sample, and then gives the remedy.
  const std::vector<std::string_view> sentences = absl::StrSplit(status.message(), ". ");
  return BadInput("--out: The result cannot be written as ", Quoted(format), ". ",
                  sentences.back());
}

bool IsFolderOfFiles(const v1::Result& result) {
  return std::ranges::all_of(result.outputs(),
                             [](const v1::Output& output) { return output.data().has_file(); });
}

absl::StatusOr<std::vector<std::string>> WriteFolder(Connection& connection,
                                                     const v1::Result& result,
                                                     const fs::path& folder) {
  Download download(connection);
  for (const v1::Output& output : result.outputs()) {
    ASSIGN_OR_RETURN(const fs::path path, WithSuffix(folder, "/" + output.data().file().path()));
    RETURN_IF_ERROR(download.Add(ExportOf(output.digest(), ""), path));
  }
  return download.Commit();
}

// That of `out`, unless its format cannot hold this further output.
std::string CompanionExtension(const v1::Data& data, const fs::path& out) {
  if (data.has_file()) return fs::path(data.file().path()).extension().native();
  const std::string format = FormatOf(out);
  if (format == "mat") return out.extension().native();
  const bool hdf5 = format == "h5" || format == "hdf5";
  if (data.has_table() || data.has_stimulus_set())
    return hdf5 || format == "npy" ? ".csv" : out.extension().native();
  const int rank = data.array().dimensions_size();
  const bool fits =
      !data.has_array() || HoldsRdms(data.array()) || rank == 2 || (rank == 1 && !hdf5);
  return fits ? out.extension().native() : ".npy";
}

// Of further sets of images, only those that were made to be seen are copied. Others are listed.
bool BecomesFolder(const v1::Output& output, const fs::path& out) {
  if (output.data().stimulus_set().images().empty()) return output.data().has_model();
  return output.name().empty() ? !IsOneOf(FormatOf(out), "csv tsv xlsx mat")
                               : output.figure().has_contact_sheet();
}

// Beside a folder, tables are CSV files and arrays are npy files.
fs::path PatternBeside(const fs::path& folder, const v1::Data& data) {
  fs::path stem = (folder / "").parent_path();
  if (stem.filename() == "." || stem.filename() == "..") {
    stem = (fs::absolute(stem).lexically_normal() / "").parent_path();
  }
  return stem += data.has_array() ? ".npy" : ".csv";
}

absl::StatusOr<std::vector<std::string>> WriteFiles(Connection& connection,
                                                    const v1::Result& result, const fs::path& out) {
  Download download(connection);
  for (const v1::Output& output : result.outputs()) {
    const bool folder = BecomesFolder(output, out);
    fs::path path = out;
    if (!output.name().empty()) {
      const fs::path pattern =
          BecomesFolder(result.outputs(0), out) ? PatternBeside(out, output.data()) : out;
      const std::string extension = folder ? "" : CompanionExtension(output.data(), pattern);
      ASSIGN_OR_RETURN(path, WithSuffix(fs::path(pattern).replace_extension(),
                                        absl::StrCat(".", output.name(), extension)));
    }
    RETURN_IF_ERROR(download.Add(ExportOf(output.digest(), folder ? "" : FormatOf(path)), path));
  }
  return download.Commit();
}

// Such as the last frames of a longer morph, which would pass for part of this one.
void TellOfEarlierImages(const std::vector<std::string>& files) {
  std::set<fs::path> written, folders, earlier;
  for (const std::string& file : files) {
    if (IsImageName(file)) folders.insert(written.emplace(file).first->parent_path());
  }
  for (const fs::path& folder : folders) {
    std::error_code error;
    for (fs::directory_iterator it(folder, error), end; it != end; it.increment(error)) {
      if (IsImageName(it->path().native()) && !written.contains(*it)) earlier.insert(*it);
    }
  }
  if (earlier.empty()) return;
  Tell(absl::StrCat("Note: The folder still has ", Counted(std::ssize(earlier), "other image"),
                    " from before, such as ", Printable(earlier.begin()->native()), "."));
}

void TellWritten(const std::vector<std::string>& files, const fs::path& out) {
  TellOfEarlierImages(files);
  if (files.size() > kMostFilesNamed) {
    return Tell(absl::StrCat("Wrote ", files.size(), " files for ", Printable(out.native())));
  }
  for (const std::string& file : files) Tell("Wrote " + Printable(file));
}

// The main output, or every output if none is the main one.
absl::Status PrintOutputs(Connection& connection, const v1::Result& result) {
  const bool has_main = std::ranges::count(result.outputs(), "", &v1::Output::name) > 0;
  std::vector<std::string> others;
  bool is_partial = false;
  for (const v1::Output& output : result.outputs()) {
    if (has_main && !output.name().empty()) {
      others.push_back(output.name());
      continue;
    }
    if (!has_main && &output != &result.outputs(0)) Print("\n");
    // A table that was stored, and is no finding, may be a whole experiment's trials.
    if (output.data().has_table() && (output.item().empty() || output.has_figure())) {
      if (!has_main) Print(Printable(output.name()) + "\n");
      Print(TableText(output.data().table(), output.figure()));
      continue;
    }
    is_partial |= output.item().empty() && !output.data().has_model();
    ASSIGN_OR_RETURN(const std::string preview,
                     Preview(connection, output.data(), output.digest()));
    Print(absl::StrCat(has_main ? "" : Printable(output.name()) + ": ",
                       Printable(Summarise(output.data())), "\n", preview));
  }
  if (!result.finding().empty()) Print("\n" + Paragraph(result.finding()));
  if (is_partial) Tell("Add --out FILE or --json for all of it.");
  if (!others.empty()) Tell("With --out or --json you also get: " + absl::StrJoin(others, ", "));
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckOut(Connection& connection, const fs::path& out, Writes writes) {
  if (out.empty()) return absl::OkStatus();
  if (writes == Writes::kFolder) return CheckOutFolder(out);
  RETURN_IF_ERROR(CheckOutFile(out));
  const std::string format = FormatOf(out);
  RETURN_IF_ERROR(CheckUtf8("--out", format));
  if (format.empty()) {
    return BadInput("--out: ", Quoted(out.native()),
                    " needs an extension to pick the format, such as .csv.");
  }
  return TryFormat(connection, format, writes);
}

absl::Status Deliver(Connection& connection, const v1::Result& result, const Delivery& delivery) {
  const bool folder = IsFolderOfFiles(result);
  std::vector<std::string> files;
  if (!delivery.out.empty()) {
    ASSIGN_OR_RETURN(files, (folder ? WriteFolder : WriteFiles)(connection, result, delivery.out));
  }
  if (delivery.json) {
    RETURN_IF_ERROR(PrintJson(connection, result, files));
  } else if (delivery.out.empty() && !folder) {
    RETURN_IF_ERROR(PrintOutputs(connection, result));
  } else if (!result.finding().empty()) {
    Print(Paragraph(result.finding()));
  }

  for (const std::string& note : result.notes()) Tell("Note: " + Printable(note));
  for (const v1::Output& output : result.outputs()) {
    if (output.item().empty() || (folder && &output != &result.outputs(0))) continue;
    Tell(absl::StrCat("Stored as ", ShortName(output.item())));
  }
  if (!folder) {
    TellWritten(files, delivery.out);
  } else if (files.empty()) {
    Tell("Add --out DIR to write the report.");
  } else if (!delivery.json) {
    const auto report =
        std::ranges::find_if(files, [](const auto& file) { return file.ends_with(".html"); });
    Print(Printable(report == files.end() ? delivery.out.native() : *report) + "\n");
  }
  return absl::OkStatus();
}

absl::Status ExportItem(Connection& connection, const v1::Item& item, std::string_view part,
                        const fs::path& out) {
  const v1::Data& data = item.data();
  const bool has_files = data.has_model() || !data.stimulus_set().images().empty();
  if (has_files && !out.has_extension()) {
    RETURN_IF_ERROR(CheckOutFolder(out));
  } else if (data.has_file() || out.has_extension()) {
    RETURN_IF_ERROR(CheckOutFile(out));
    RETURN_IF_ERROR(CheckUtf8("--out", FormatOf(out)));
  } else {
    return CheckOut(connection, out, Writes::kAnyFile);
  }
  v1::ExportRequest request = ExportOf(item.digest(), data.has_file() ? "" : FormatOf(out));
  RETURN_IF_ERROR(CheckUtf8("--part", part));
  request.set_part(part);
  request.mutable_data()->set_label(ShortName(item.name()));
  Download download(connection);
  RETURN_IF_ERROR(download.Add(request, out));
  ASSIGN_OR_RETURN(const std::vector<std::string> files, download.Commit());
  TellWritten(files, out);
  return absl::OkStatus();
}

}  // namespace likeness::cli
