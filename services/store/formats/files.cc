#include "services/store/formats/files.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/data/chunks.h"
#include "common/data/names.h"
#include "common/data/natural_order.h"
#include "common/errors/wording.h"

namespace likeness::store {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kStartBytes = 128;
constexpr std::string_view kZipMagic = "PK\x03\x04";

constexpr std::string_view kSaveSheetAsCsv =
    "xls, xlsb, ods and Numbers files, and workbooks with a password, are not read. Save the sheet "
    "as xlsx or \"CSV UTF-8\".";
constexpr std::string_view kNoPickles =
    "Pickles, which PyTorch files are too, are read only as weights or latents. Save the array "
    "with numpy.save.";

struct Refusal {
  std::string_view magic;
  std::string_view extensions;
  std::string_view message;
};

constexpr Refusal kRefusals[] = {
    {"\xD0\xCF\x11\xE0", "xlsb ods numbers", kSaveSheetAsCsv},
    {"\x80", "pkl pickle pt pth", kNoPickles},
    {"RDX3", "rds rdata rda", "R's own formats are not read. Write it with write.csv."},
    {"PAR1\x15", "parquet feather", "Parquet and Feather are not read. Save it as CSV or npy."},
    {"PK\x05\x06", "zip", "This archive is empty, or is a zip file. Unpack it and give the files."},
};

// What lies beside data in a folder. Anything else is read, or refused by name.
bool IsBesideData(std::string_view path) {
  return IsHidden(path) || IsDocumentation(path) || IsImageName(path) ||
         IsOneOf(Extension(path),
                 "json yaml yml toml log pdf svg eps fig html doc docx rtf py pyc "
                 "ipynb m r rmd sh bak psydat psyexp edat edat2 edat3");
}

}  // namespace

absl::Status CheckRelativePath(std::string_view path) {
  for (const std::string_view part : absl::StrSplit(path, '/')) {
    if (part.empty() || part == "." || part == ".." || part.find('\0') != part.npos) {
      return BadInput("The path ", Quoted(path),
                      " must be a file's name, or lead down to it from "
                      "the uploaded folder.");
    }
  }
  return absl::OkStatus();
}

bool IsHidden(std::string_view path) {
  for (const std::string_view part : absl::StrSplit(path, '/')) {
    if (part.starts_with('.') || part.starts_with("~$") ||
        IsOneOf(part, "__macosx @eadir $recycle.bin thumbs.db ehthumbs.db desktop.ini icon\r")) {
      return true;
    }
  }
  return false;
}

bool IsDocumentation(std::string_view path) {
  return !IsImageName(path) &&
         (IsOneOf(Extension(path), "md rst") ||
          absl::StartsWithIgnoreCase(BaseName(path), "readme") ||
          IsOneOf(WithoutExtension(BaseName(path)), "license licence copying changelog"));
}

void NoteLeftOut(std::vector<std::string> paths, std::string_view why, Importing& importing) {
  std::ranges::sort(paths, NaturalLess);
  if (!paths.empty()) importing.Note("Left out, ", why, ": ", QuotedList(paths, 20), ".");
}

absl::StatusOr<std::string> ReadStart(const v1::File& file, Context& context) {
  const ChunkReader reader(file.chunks(), context.chunks());
  std::string start(std::min(reader.size(), kStartBytes), '\0');
  RETURN_IF_ERROR(reader.Read(0, start));
  return start;
}

bool IsWorkbook(std::string_view path, std::string_view start) {
  return start.starts_with(kZipMagic) && (IsOneOf(Extension(path), "xlsx xlsm xltx xls") ||
                                          absl::StrContains(start, "[Content_Types].xml"));
}

absl::StatusOr<FileFormat> FormatOf(const v1::File& file, Context& context) {
  ASSIGN_OR_RETURN(const std::string start, ReadStart(file, context));
  const std::string extension = Extension(file.path());
  if (start.empty()) return BadInput("The file is empty.");
  if (start.starts_with("\x93NUMPY")) return FileFormat::kNpy;
  for (const Refusal& refusal : kRefusals) {
    if (start.starts_with(refusal.magic) || IsOneOf(extension, refusal.extensions)) {
      return BadInput(refusal.message);
    }
  }
  if (start.starts_with("\x1F\x8B") && IsOneOf(extension, "npy npz mat h5 hdf5 xlsx tar tgz nii")) {
    return BadInput("Only text is read from a gzip file. Unpack it.");
  }
  if (IsWorkbook(file.path(), start)) return FileFormat::kText;
  if (start.starts_with(kZipMagic)) return FileFormat::kNpz;
  if (start.starts_with("\x89HDF")) return FileFormat::kHdf5;
  for (const std::string_view version : {"\0\1IM"sv, "\1\0MI"sv, "\0\2IM"sv}) {
    if (start.size() == kStartBytes && start.ends_with(version)) return FileFormat::kMatlab;
  }
  if (extension == "mat") {
    return BadInput(
        "It is cut short, or is not a MATLAB file of version 5 to 7.3. Copy it again, "
        "or save it with -v7.");
  }
  if (IsOneOf(extension, "npy npz xlsx xlsm h5 hdf5")) {
    return BadInput("It is cut short, or is not an ", extension, " file. Copy or save it again.");
  }
  if (IsImageName(file.path())) return BadInput("It is an image. Import images as stimuli.");
  return FileFormat::kText;
}

absl::StatusOr<FilesByPath> IndexFiles(const v1::ImportRequest& request) {
  FilesByPath by_path;
  for (const v1::File& file : request.files()) {
    const auto [first, is_new] = by_path.emplace(file.path(), &file);
    // Each of the EEG files that a study lists brings the table that they share.
    const bool is_shared =
        !is_new && request.content() != v1::CONTENT_TABLE &&
        (file.path().ends_with("_events.tsv") || file.path().ends_with("_channels.tsv")) &&
        std::ranges::equal(file.chunks(), first->second->chunks(), {}, &v1::Chunk::digest,
                           &v1::Chunk::digest);
    if (!is_new && !is_shared) {
      return BadInput("Two files are called ", Quoted(file.path()),
                      ". Rename one, or give the folder that holds both.");
    }
  }
  return by_path;
}

const v1::File* SidecarOf(std::string_view path, const FilesByPath& files) {
  const auto found = files.find(absl::StrCat(path, kSidecarSuffix));
  return found == files.end() ? nullptr : found->second;
}

absl::StatusOr<std::vector<DataFile>> DataFiles(Importing& importing) {
  ASSIGN_OR_RETURN(const FilesByPath by_path, IndexFiles(importing.request));
  std::vector<DataFile> files;
  std::vector<std::string> left_out;
  for (const auto& [path, file] : by_path) {
    std::string_view owner = path;
    if (absl::ConsumeSuffix(&owner, kSidecarSuffix) && by_path.contains(owner)) continue;
    const v1::File* sidecar = SidecarOf(path, by_path);
    if (by_path.size() > 1u + (sidecar != nullptr) && IsBesideData(path)) {
      left_out.emplace_back(path);
    } else {
      files.push_back({file, sidecar});
    }
  }
  if (files.empty()) {
    return BadInput("There is no CSV, xlsx, npy, npz, MATLAB or HDF5 file among ",
                    QuotedList(left_out), ".");
  }
  NoteLeftOut(std::move(left_out), "as they are not data", importing);
  std::ranges::sort(files, NaturalLess,
                    [](const DataFile& each) -> std::string_view { return each.file->path(); });
  return files;
}

absl::Status CheckIsOneFile(const std::vector<DataFile>& files, std::string_view what) {
  if (files.size() == 1) return absl::OkStatus();
  std::vector<std::string> paths;
  for (const DataFile& each : files) paths.push_back(each.file->path());
  return BadInput(what, " are read from one file, but there are ", QuotedList(paths, 3),
                  ". Import each by itself.");
}

}  // namespace likeness::store
