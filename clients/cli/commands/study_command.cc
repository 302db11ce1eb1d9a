// `likeness run`: the one job whose request comes from a file rather than from flags.
#include <algorithm>
#include <cstdio>

#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/job_commands.h"
#include "clients/cli/connection/jobs.h"
#include "clients/cli/files/data_argument.h"
#include "clients/cli/files/upload.h"
#include "clients/cli/results/json.h"
#include "clients/cli/terminal/text.h"
#include "common/data/table.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "common/system/small_file.h"
#include "likeness/v1/studies.pb.h"
#include "utf8_validity.h"

namespace likeness::cli {
namespace {

namespace fs = std::filesystem;

// The columns of a check's table.
enum { kLine, kStep, kStatus, kMessage };

// No files if the word is no path here, and so stands for a stored name or a model's id.
absl::StatusOr<std::vector<LocalFile>> FilesFor(const fs::path& study, const std::string& word) {
  const fs::path path = study.parent_path() / word;
  if (word.empty() || !PathExists(path)) return std::vector<LocalFile>();
  const bool is_model =
      PathExists(path / "config.json") || PathExists(path / "open_clip_config.json");
  return ListFiles({&path, 1}, is_model ? v1::CONTENT_MODEL : v1::CONTENT_UNSPECIFIED);
}

// The server cannot see the files beside one that is missing.
void SuggestFiles(const fs::path& study, const v1::CheckStudyResponse& needs,
                  v1::Column& messages) {
  for (const std::string& word : needs.needed_paths()) {
    const fs::path path = study.parent_path() / word;
    if (PathExists(path)) continue;
    for (std::string& message : *messages.mutable_texts()) {
      if (message.starts_with(Quoted(word) + " is neither") ||
          message.starts_with("there is no " + Quoted(word))) {
        message.insert(message.find("study.", Quoted(word).size()) + 6, NearestFile(path));
      }
    }
  }
}

// Says each message once, with the places that it is about.
std::string Listed(const v1::Table& rows, std::string_view status, std::string_view heading) {
  std::vector<std::pair<std::string, std::vector<std::string>>> messages;
  for (int row = 0; row < RowCount(rows); ++row) {
    if (rows.columns(kStatus).texts(row) != status) continue;
    const std::string& message = rows.columns(kMessage).texts(row);
    auto found = std::ranges::find(messages, message, [](auto& each) { return each.first; });
    if (found == messages.end()) found = messages.insert(found, {message, {}});
    found->second.push_back(rows.columns(kStep).texts(row));
    if (found->second.back().empty()) {
      found->second.back() = "line " + CellText(rows.columns(kLine), row);
    }
  }
  std::string text = messages.empty() ? "" : absl::StrCat(heading, "\n");
  for (const auto& [message, steps] : messages) {
    absl::StrAppend(
        &text, "  ",
        Printable(absl::StrCat(QuotedList(steps, 4), message.empty() ? "" : ": ", message)), "\n");
  }
  return text;
}

absl::Status ReportCheck(const fs::path& study, const v1::Table& rows, bool json) {
  Print(json ? ToJson(rows)
             : Listed(rows, "read", "Read:") + Listed(rows, "note", "Notes:") +
                   Listed(rows, "unchecked", "Not checked in full:") +
                   Listed(rows, "unreached", "Not checked:"));
  std::fflush(stdout);
  int mistakes = 0;
  for (int row = 0; row < RowCount(rows); ++row) {
    if (rows.columns(kStatus).texts(row) != "mistake") continue;
    const std::string& step = rows.columns(kStep).texts(row);
    Tell(absl::StrCat(study.native(), ", line ", CellText(rows.columns(kLine), row),
                      step.empty() ? "" : ", step " + Quoted(step), ": ",
                      rows.columns(kMessage).texts(row)));
    ++mistakes;
  }
  if (mistakes > 0) return BadInput(study.native(), " has ", Counted(mistakes, "mistake"), ".");
  Tell(absl::StrCat(
      "No mistake was found in ", study.native(), ".",
      std::ranges::count(rows.columns(kStatus).texts(), "rehearsed") > 0
          ? " Costly steps were only rehearsed, so faults in their numbers cannot show yet."
          : ""));
  return absl::OkStatus();
}

absl::Status Check(const fs::path& study, const v1::CheckStudyResponse& needs,
                   v1::RunStudyRequest& request, bool json, Connection& connection) {
  request.set_check(true);
  ASSIGN_OR_RETURN(Operation operation, StartJob(connection, request));
  ASSIGN_OR_RETURN(v1::Result result,
                   AwaitJob(connection, std::move(operation), OnInterrupt::kCancel));
  if (result.outputs_size() != 1 || result.outputs(0).data().table().columns_size() <= kMessage) {
    return absl::UnimplementedError("This server cannot check a study's data. Upgrade it.");
  }
  v1::Table& rows = *result.mutable_outputs(0)->mutable_data()->mutable_table();
  SuggestFiles(study, needs, *rows.mutable_columns(kMessage));
  return ReportCheck(study, rows, json);
}

absl::Status UploadInputs(const fs::path& study, const v1::CheckStudyResponse& needs,
                          v1::RunStudyRequest& request, Connection& connection) {
  std::vector<Upload> uploads;
  for (const std::string& word : needs.paths()) {
    ASSIGN_OR_RETURN(std::vector<LocalFile> files, FilesFor(study, word));
    if (files.empty()) continue;
    v1::StudyUpload& upload = *request.add_uploads();
    upload.set_path(word);
    uploads.push_back({std::move(files), upload.mutable_files()});
  }
  return UploadFiles(connection, uploads);
}

absl::Status RunStudy(const Arguments& arguments, Connection& connection) {
  if (!arguments.Has("out") && !arguments.Has("check") && !arguments.Has("detach")) {
    return BadInput("Give the report's folder with --out DIR, or check the study with --check.");
  }
  if (arguments.Has("check") && arguments.Has("detach")) {
    return BadInput("A check cannot be detached. Leave out --detach.");
  }
  ASSIGN_OR_RETURN(const DataArgument given, ParsePathArgument(arguments.operands[0]));
  const fs::path& study = given.path;
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(study));
  if (!utf8_range::IsStructurallyValid(text)) {
    return BadInput(Quoted(study.native()), " is not UTF-8 text. Save it as such.");
  }
  RETURN_IF_ERROR(CheckUtf8("The file name", study.filename().native()));
  RETURN_IF_ERROR(CheckOut(connection, arguments.Get("out"), Writes::kFolder));
  v1::CheckStudyRequest check;
  check.set_study(text);
  check.set_file_name(study.filename().native());
  check.set_despite_mistakes(arguments.Has("check"));
  ASSIGN_OR_RETURN(const auto needs, connection.Call<v1::CheckStudyResponse>(check));

  v1::RunStudyRequest request;
  request.set_study(text);
  request.set_file_name(check.file_name());
  absl::Status status = UploadInputs(study, needs, request, connection);
  if (!arguments.Has("check")) return status.ok() ? RunJob(request, arguments, connection) : status;
  if (status.ok()) status = Check(study, needs, request, arguments.Has("json"), connection);
  if (!absl::IsPermissionDenied(status)) return status;
  check.clear_despite_mistakes();
  RETURN_IF_ERROR(connection.Call<v1::CheckStudyResponse>(check).status());
  Tell(absl::StrCat("The text of ", study.native(),
                    " is sound. Its data was not checked: ", status.message()));
  return absl::OkStatus();
}

}  // namespace

void AdaptToStudyFiles(Command& command) {
  command.summary = "Runs a study file, and writes its report, tables and figures.";
  command.operands = "STUDY.yaml";
  command.details =
      "Paths in the study are relative to the study file. Steps that have been computed before "
      "are not computed again.";
  std::erase_if(command.flags, [](const Flag& flag) {
    return flag.name == "study" || flag.name == "file-name" || flag.name == "out" ||
           flag.name == "check";
  });
  command.flags.insert(command.flags.begin(),
                       {{"out", "DIR", "The folder for the report. It is made if need be."},
                        {"check", "",
                         "List every mistake that reading the data can show, but fetch no weights, "
                         "run no network and store no name."}});
  command.run = RunStudy;
}

}  // namespace likeness::cli
