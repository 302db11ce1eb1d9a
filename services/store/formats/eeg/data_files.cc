#include "services/store/formats/eeg/data_files.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_split.h"
#include "common/data/names.h"
#include "common/data/natural_order.h"
#include "common/eeg/file_names.h"
#include "common/errors/wording.h"

namespace likeness::store {
namespace {

using Paths = std::vector<std::string>;

bool IsHeader(std::string_view path) { return IsOneOf(Extension(path), eeg::kHeaderExtensions); }
bool IsArray(std::string_view path) { return IsOneOf(Extension(path), "npy npz mat h5 hdf5"); }

bool IsCompanion(std::string_view path) {
  return IsOneOf(Extension(path), eeg::kCompanionExtensions) || IsOneOf(Extension(path), "json");
}

// The word with which MNE and BIDS end a name: "epo", for "s01-epo.fif".
std::string_view KindOf(std::string_view path) {
  const std::string_view stem = WithoutExtension(BaseName(path));
  return stem.substr(stem.find_last_of("-_") + 1);
}

bool LiesAside(std::string_view path) {
  const std::vector<std::string_view> parts = absl::StrSplit(path, '/');
  return std::ranges::any_of(parts, [](auto part) { return IsOneOf(part, eeg::kBidsSideFolders); });
}

bool HoldsNoTrials(std::string_view path) {
  return eeg::BidsEntity(path, "sub") == "emptyroom" ||
         (Extension(path) == "fif" &&
          (eeg::BidsEntity(path, "acq") == "crosstalk" ||
           IsOneOf(KindOf(path), "ave cov eve fwd ica inv proj src trans bem annot")));
}

// Leaves out those that are `unwanted`, unless all are.
template <typename Unwanted>
void LeaveOut(Paths& paths, Unwanted unwanted, std::string_view why, Importing& importing) {
  const auto rest = std::ranges::stable_partition(paths, std::not_fn(unwanted));
  if (rest.size() == paths.size()) return;
  NoteLeftOut({rest.begin(), rest.end()}, why, importing);
  paths.erase(rest.begin(), rest.end());
}

absl::Status NothingToRead(const Paths& paths) {
  for (const std::string& path : paths) {
    const std::string extension = Extension(path);
    if (!IsOneOf(extension, "eeg vmrk fdt")) continue;
    return BadInput(path, ": Its header, ", BaseName(WithoutExtension(path)),
                    extension == "fdt" ? ".set" : ".vhdr",
                    ", is missing. Put it beside this file.");
  }
  return BadInput(
      "There is no FIF, EEGLAB (.set), BrainVision (.vhdr), EDF, BDF, npy, npz, MATLAB "
      "or HDF5 file among ",
      QuotedList(paths), ". Convert other formats to one of these, as with MNE.");
}

void NoteUnusedTables(const Paths& data, const Paths& tables, Importing& importing) {
  std::set<std::string> unused(tables.begin(), tables.end());
  for (const std::string& path : data) {
    for (const std::string_view suffix : {eeg::kEventsTable, eeg::kChannelsTable}) {
      const int index = eeg::FindBidsTable(path, suffix, tables);
      if (index >= 0) unused.erase(tables[index]);
    }
  }
  NoteLeftOut({unused.begin(), unused.end()}, "as no file takes them by their names", importing);
}

absl::Status ChooseTask(Paths& paths, Importing& importing) {
  std::set<std::string> found;
  for (const std::string& path : paths) found.emplace(eeg::BidsEntity(path, "task"));
  found.erase("");
  const Paths tasks(found.begin(), found.end());
  const std::string& wanted = importing.request.task();
  if (wanted.empty()) {
    if (tasks.size() > 1) {
      importing.Note("The tasks ", QuotedList(tasks),
                     " were joined as runs. Choose one with --task.");
    }
    return absl::OkStatus();
  }
  if (!found.contains(wanted)) {
    return AtField("task", BadInput("No file is of the task ", Quoted(wanted), ". They name ",
                                    tasks.empty() ? "none" : QuotedList(tasks), "."));
  }
  std::erase_if(paths, [&](auto& path) { return eeg::BidsEntity(path, "task") != wanted; });
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<EegDataFile>> FindEegFiles(Importing& importing) {
  ASSIGN_OR_RETURN(const FilesByPath by_path, IndexFiles(importing.request));
  Paths all, tables, data, others;
  for (const auto& [path, file] : by_path) all.emplace_back(path);
  std::ranges::sort(all, NaturalLess);
  LeaveOut(all, IsHidden, "as they are hidden", importing);
  LeaveOut(all, LiesAside, "as derivatives or source data", importing);
  const bool has_headers = std::ranges::any_of(all, IsHeader);
  for (const std::string& path : all) {
    if (has_headers ? IsHeader(path) : IsArray(path)) {
      data.push_back(path);
    } else if (Extension(path) == "tsv" &&
               (KindOf(path) == eeg::kEventsTable || KindOf(path) == eeg::kChannelsTable)) {
      tables.push_back(path);
    } else if (!IsCompanion(path)) {
      others.push_back(path);
    }
  }
  if (data.empty()) return NothingToRead(all);
  NoteLeftOut(std::move(others), "as they are not EEG", importing);

  std::map<std::string, std::vector<const v1::File*>> parts;
  std::erase_if(data, [&](const std::string& path) {
    const std::string first = eeg::FirstFifPart(path);
    if (by_path.contains(first)) parts[first].push_back(by_path.at(path));
    return by_path.contains(first);
  });
  LeaveOut(data, HoldsNoTrials, "as they hold no participant's EEG", importing);
  const bool epochs = importing.request.content() == v1::CONTENT_EPOCHS;
  const auto is_other_kind = [&](std::string_view path) {
    return IsOneOf(KindOf(path), epochs ? "raw" : "epo epochs");
  };
  LeaveOut(data, is_other_kind, epochs ? "as recordings" : "as epochs", importing);
  NoteUnusedTables(data, tables, importing);
  RETURN_IF_ERROR(ChooseTask(data, importing));

  std::vector<EegDataFile> files;
  for (const std::string& path : data) {
    const auto table = [&](std::string_view suffix) {
      const int index = eeg::FindBidsTable(path, suffix, tables);
      return index < 0 ? nullptr : by_path.at(tables[index]);
    };
    files.push_back({{by_path.at(path), SidecarOf(path, by_path)},
                     table(eeg::kEventsTable),
                     table(eeg::kChannelsTable),
                     parts[path]});
  }
  return files;
}

absl::StatusOr<v1::Table> ReadBidsTable(const v1::File& file, Importing& importing) {
  v1::ImportRequest request;
  request.set_content(v1::CONTENT_TABLE);
  request.set_header(v1::HEADER_YES);
  request.set_encoding(importing.request.encoding());
  *request.add_files() = file;
  Importing table(request, importing.context);
  ASSIGN_OR_RETURN(v1::Data data, ImportTable(table));
  for (const std::string& note : table.Notes()) importing.Note(note);
  return std::move(*data.mutable_table());
}

}  // namespace likeness::store
