// `likeness init`: a first study file for the data in a folder.
#include <algorithm>
#include <cstdio>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/files/data_argument.h"
#include "clients/cli/files/download.h"
#include "clients/cli/init/draft.h"
#include "clients/cli/init/steps_text.h"
#include "clients/cli/terminal/text.h"
#include "common/api/fill_in.h"
#include "common/data/names.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"

namespace likeness::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostNamed = 10;

bool IsUsed(const std::string& path, const Draft& draft, Source::Kind kind) {
  return std::ranges::any_of(draft.used, [&](const Source* source) {
    return source->kind == kind && IsWithin(path, source->paths[0]);
  });
}

std::string UnusedText(const Folder& folder, const Survey& survey, const Draft& draft,
                       const fs::path& study) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const auto& [path, reason] : survey.unused) {
    if (FullPath(folder.root / path) != FullPath(study)) by_reason[reason].push_back(path);
  }
  const bool has_events =
      std::ranges::count(draft.used, v1::CONTENT_RECORDING, &Source::content) > 0;
  for (const Source& source : survey.sources) {
    if (source.kind == Source::kImages || source.kind == Source::kStudyPhase ||
        std::ranges::count(draft.used, &source) > 0) {
      continue;
    }
    if (source.kind == Source::kFamiliarity) {
      by_reason
          ["It says who knows which stimulus. To leave out the ratings of unknown ones, "
           "remove the # before familiarity in the study."]
              .push_back(NameOf(source));
      continue;
    }
    const std::string_view why = source.kind == Source::kList && has_events
                                     ? "but if it gives events their conditions, name it in recode"
                                 : source.kind == Source::kList
                                     ? "but they are not the data's, or have no texts or categories"
                                 : source.participants > 1
                                     ? "a set for each participant, and a model is one set"
                                     : "but no data has these stimuli";
    by_reason[absl::StrCat("It reads as ", Spelling(source.content), " (", source.summary, "), ",
                           why, ". ", source.doubt)]
        .push_back(NameOf(source));
  }
  std::set<std::string> folders;
  for (const auto& [path, size] : folder.sizes) {
    if (!IsImageName(path) || IsUsed(path, draft, Source::kImages)) continue;
    folders.insert(ParentOf(path) == "." ? path : ParentOf(path) + "/");
  }
  if (!folders.empty()) {
    by_reason["These images are not the stimuli of any data, going by their names and number."]
        .assign(folders.begin(), folders.end());
  }
  std::string text = by_reason.empty() ? "" : "Not used:\n";
  for (const auto& [reason, paths] : by_reason) {
    absl::StrAppend(&text, "  ",
                    Printable(absl::StrCat(QuotedList(paths, kMostNamed), ": ",
                                           absl::StripTrailingAsciiWhitespace(reason))),
                    "\n");
  }
  return text;
}

std::string NextText(const Folder& folder, const fs::path& study, const Draft& draft) {
  std::vector<int> lines;
  int number = 0;
  for (const std::string_view line : absl::StrSplit(draft.text, '\n')) {
    ++number;
    const std::string_view text = absl::StripLeadingAsciiWhitespace(line);
    if (text.starts_with('#')) continue;
    if (text.ends_with(absl::StrCat(": ", kFillIn)) || text == absl::StrCat(kFillIn, ",")) {
      lines.push_back(number);
    }
  }
  // Where the whole folder is an input, a report in it would become a part of that.
  const bool reads_all = std::ranges::any_of(
      draft.used, [&](auto* source) { return WrittenPaths(folder, *source)[0] == "."; });
  const fs::path report = reads_all ? fs::path(FullPath(folder.root).native() + "-report")
                                    : study.parent_path() / "report";
  const std::string run =
      "  likeness run " +
      ShellWord(study.native().starts_with('-') ? "./" + study.native() : study.native());
  return absl::StrCat(
      "\nWrote ", Printable(study.native()), ". ",
      lines.empty()
          ? "Read it"
          : absl::StrCat("Answer the ", kFillIn, lines.size() == 1 ? " on line " : " on lines ",
                         absl::StrJoin(lines, ", ")),
      ", and then type:\n", run, " --check\n", run, " --out ", ShellWord(report.native()), "\n");
}

absl::Status Write(const fs::path& study, std::string_view text, bool replace) {
  std::FILE* file = std::fopen(study.c_str(), replace ? "w" : "wx");
  const bool written =
      file != nullptr && std::fwrite(text.data(), 1, text.size(), file) == text.size();
  const bool closed = file != nullptr && std::fclose(file) == 0;
  return written && closed ? absl::OkStatus() : SystemError(errno, "write " + study.native());
}

absl::Status Init(const Arguments& arguments, Connection& connection) {
  const fs::path root = arguments.operands.empty() ? "." : arguments.operands[0];
  if (!PathExists(root)) return NoSuchFile(root.native());
  std::error_code error;
  if (!fs::is_directory(root, error)) {
    return BadInput(Quoted(root.native()),
                    " is not a folder. Name the folder that holds your data.");
  }
  const fs::path study = arguments.Has("out") ? fs::path(arguments.Get("out"))
                         : root == "."        ? "study.yaml"
                                              : root / "study.yaml";
  if (PathExists(study) && !arguments.Has("force")) {
    return BadInput(Quoted(study.native()),
                    " exists. Replace it with --force, or name another file with --out.");
  }
  RETURN_IF_ERROR(CheckOutFile(study));
  fs::path from_study = fs::relative(root, FullPath(study).parent_path());
  // So far apart, the two will hardly be moved together.
  if (from_study.native().starts_with("../..")) from_study = FullPath(root);
  RETURN_IF_ERROR(CheckUtf8("The path", from_study.native()));

  ASSIGN_OR_RETURN(const Folder folder, ReadFolder(root));
  Survey survey;
  RETURN_IF_ERROR(MakeSurvey(folder, connection, survey));
  const Draft draft = DraftStudy(folder, survey, from_study);
  if (!draft.used.empty()) Print("Used:\n");
  for (const Source* source : draft.used) {
    Print(absl::StrCat(
        "  ", Printable(absl::StrCat(Quoted(NameOf(*source)), ": ", source->summary)), "\n"));
  }
  Print(UnusedText(folder, survey, draft, study));
  if (draft.text.empty()) {
    std::fflush(stdout);
    return BadInput("Nothing in ", Quoted(root.native()),
                    " makes a study, so no file was written. ",
                    "It takes images, texts, RDMs, trials or EEG.");
  }
  RETURN_IF_ERROR(Write(study, draft.text, arguments.Has("force")));
  Print(NextText(folder, study, draft));
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> InitCommands() {
  return {{.name = "init",
           .summary = "Writes a commented study file for the data in a folder.",
           .operands = "[FOLDER]",
           .flags = {{"out", "FILE", "The study file. By default, study.yaml in the folder."},
                     {"force", "", "Replace that file if it exists."}},
           .details = "FOLDER is by default the current one. The server reads its files, to see "
                      "what they are. "
                      "What only you can know is marked FILL_IN, and has to be replaced before the "
                      "study runs.",
           .examples = {{"For the data in the current folder", "init"},
                        {"For data that you may not write beside",
                         "init /data/faces --out faces.yaml"}},
           .run = Init}};
}

}  // namespace likeness::cli
