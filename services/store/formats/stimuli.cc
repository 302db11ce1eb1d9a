// A StimulusSet from a folder of images or of texts, a list of ids, a table of ids and attributes,
// or the labels of RDMs.
#include <algorithm>
#include <map>
#include <set>

#include "common/data/labelled_stimuli.h"
#include "common/data/names.h"
#include "common/data/natural_order.h"
#include "common/data/shared_folder.h"
#include "common/data/spelling.h"
#include "common/data/stimulus_join.h"
#include "common/data/text_columns.h"
#include "common/errors/wording.h"
#include "services/store/formats/files.h"
#include "services/store/formats/labels.h"
#include "services/store/formats/text/tables.h"
#include "services/store/formats/text/texts.h"

namespace likeness::store {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kOtherImageExtensions =
    "heic heif avif jxl jp2 j2k jpx svg svgz eps ai psd psb xcf ico icns tga pcx dib pbm pgm ppm "
    "pnm pam exr hdr dds emf wmf pict pct apng dcm raw dng cr2 cr3 crw nef nrw arw orf raf rw2 pef "
    "srw";

bool StartsLikeImage(std::string_view start) {
  const auto at = [&](size_t offset, std::string_view magic) {
    return start.size() >= offset && start.substr(offset).starts_with(magic);
  };
  for (const std::string_view magic :
       {"\xFF\xD8\xFF"sv, "\x89PNG"sv, "GIF87a"sv, "GIF89a"sv, "II*\0"sv, "MM\0*"sv, "8BPS\0"sv,
        "\xFF\x0A"sv, "\0\0\0\x0CjP"sv, "\0\0\0\x0CJXL"sv, "<svg"sv}) {
    if (at(0, magic)) return true;
  }
  return at(8, "WEBP") || at(4, "ftyphei") || at(4, "ftypavif") || at(4, "ftypmif1") ||
         (at(0, "BM") && at(6, "\0\0\0\0"sv));
}

absl::Status CheckIsNoImage(const v1::File& file, Context& context) {
  const std::string extension = Extension(file.path());
  if (IsOneOf(extension, kOtherImageExtensions)) {
    return BadInput("Images of type ", extension,
                    " cannot be embedded. Convert it to PNG, JPEG, "
                    "WebP, TIFF, BMP or GIF, or move it out of the folder.");
  }
  ASSIGN_OR_RETURN(const std::string start, ReadStart(file, context));
  if (!StartsLikeImage(start)) return absl::OkStatus();
  return BadInput(
      "It holds an image, but has no image's extension. Give it one (such as .png or "
      ".jpg), or move it out of the folder.");
}

std::string IdOfFile(const v1::File& file) {
  return IsImageName(file.path()) ? StimulusId(file.path())
                                  : Composed(std::string(WithoutExtension(file.path())));
}

bool IsTextFile(const v1::File* file) { return Extension(file->path()) == "txt"; }

// A stimulus for each file. Images are kept.
absl::StatusOr<v1::StimulusSet> FromFolder(const std::vector<const v1::File*>& files) {
  std::vector<std::string> ids;
  for (const v1::File* file : files) ids.push_back(IdOfFile(*file));
  v1::StimulusSet set;
  v1::Column subfolder;
  subfolder.set_name("subfolder");
  std::string_view previous;
  for (const int index : NaturalOrder(ids)) {
    const v1::File* file = files[index];
    const std::string_view path = file->path(), id = ids[index];
    if (!set.ids().empty() && *set.ids().rbegin() == id) {
      return BadInput(Quoted(previous), " and ", Quoted(path), " would both have the id ",
                      Quoted(id), ". Rename or remove one.");
    }
    previous = path;
    set.add_ids(id);
    if (IsImageName(path)) {
      if (file->chunks().empty()) {
        return BadInput(path, ": The image file is empty. Copy it again, or remove it.");
      }
      *set.add_images() = *file;
    }
    const size_t slash = id.rfind('/');
    subfolder.add_texts(id.substr(0, slash == id.npos ? 0 : slash));
  }
  if (!std::ranges::all_of(subfolder.texts(), &std::string::empty)) {
    *set.add_attributes() = std::move(subfolder);
  }
  return set;
}

// If each stimulus has a .txt file of its name, reads them, and takes them off `left_out`.
absl::Status AttachTexts(const std::vector<const v1::File*>& files, v1::StimulusSet& set,
                         std::vector<std::string>& left_out, Importing& importing) {
  std::map<std::string, const v1::File*> by_id;
  for (const v1::File* file : files) {
    if (IsTextFile(file)) by_id[IdOfFile(*file)] = file;
  }
  if (!std::ranges::all_of(set.ids(), [&](auto& id) { return by_id.contains(id); }))
    return absl::OkStatus();
  v1::Column column;
  column.set_name(kTextColumn);
  std::set<std::string_view> read;
  double bytes = 0;
  for (const std::string& id : set.ids()) {
    const v1::File& file = *by_id[id];
    absl::StatusOr<std::string> text = ReadTextStimulus(file, importing);
    RETURN_IF_ERROR(Within(file.path(), text.status()));
    RETURN_IF_ERROR(
        importing.context.RequireMemory(4 * (bytes += text->size()), "Holding the texts"));
    column.add_texts(*std::move(text));
    read.insert(file.path());
  }
  *set.add_attributes() = std::move(column);
  std::erase_if(left_out, [&](const std::string& path) { return read.contains(path); });
  return absl::OkStatus();
}

absl::StatusOr<v1::StimulusSet> FromLabelsOfRdms(Importing& importing) {
  ASSIGN_OR_RETURN(const v1::Data rdms, ImportRdms(importing));
  if (std::optional<v1::StimulusSet> set = StimuliOf(rdms.array())) return *std::move(set);
  return BadInput("Its RDMs have no stimulus ids. Give a file that lists them.");
}

absl::StatusOr<v1::StimulusSet> FromFiles(Importing& importing) {
  const auto& files = importing.request.files();
  std::vector<const v1::File*> images, others;
  std::vector<std::string> left_out;
  for (const v1::File& file : files) {
    const bool hidden = files.size() > 1 && IsHidden(file.path());
    if (!hidden && IsImageName(file.path())) {
      images.push_back(&file);
      continue;
    }
    left_out.push_back(file.path());
    if (hidden || IsHidden(file.path()) || IsDocumentation(file.path())) continue;
    RETURN_IF_ERROR(Within(file.path(), CheckIsNoImage(file, importing.context)));
    others.push_back(&file);
  }
  if (!images.empty()) {
    ASSIGN_OR_RETURN(v1::StimulusSet set, FromFolder(images));
    // The images are of use without them.
    const absl::Status attached = AttachTexts(others, set, left_out, importing);
    if (absl::IsInvalidArgument(attached)) {
      importing.Note("The images were given no texts. ", attached.message());
    } else {
      RETURN_IF_ERROR(attached);
    }
    NoteLeftOut(std::move(left_out), "as they are hidden or not images", importing);
    const auto is_table = [](auto* file) { return IsOneOf(Extension(file->path()), "csv tsv"); };
    if (!importing.request.has_attributes() && std::ranges::any_of(others, is_table)) {
      importing.Note("To attach a table's columns to the images, import them with --attributes.");
    }
    return set;
  }
  std::vector<const v1::File*> texts;
  std::ranges::copy_if(others, std::back_inserter(texts), IsTextFile);
  if (texts.size() > 1) {
    ASSIGN_OR_RETURN(v1::StimulusSet set, FromFolder(texts));
    RETURN_IF_ERROR(AttachTexts(texts, set, left_out, importing));
    NoteLeftOut(std::move(left_out), "as they are hidden, documentation or not .txt files",
                importing);
    return set;
  }
  if (files.size() == 2 && Extension(files[0].path()) == "npy" &&
      files[1].path() == absl::StrCat(files[0].path(), kSidecarSuffix)) {
    return FromLabelsOfRdms(importing);
  }
  if (files.size() > 1 || others.empty()) {
    return BadInput(
        "There are no images among ", QuotedList(left_out),
        ". Give a folder of images or of .txt files, or one file that lists ids or texts.");
  }
  return importing.InFile(files[0].path(), [&] { return ReadStimulusTable(files[0], importing); });
}

absl::Status AttachAttributes(const v1::Input& input, v1::StimulusSet& set, Importing& importing) {
  const v1::StimulusSet& table = input.value().stimulus_set();
  const std::vector<std::string> ids = ToVector(set.ids());
  std::vector<std::string> keys = ToVector(table.ids());
  std::string folder = DropFolderBeforeIds(keys, ids);
  const std::vector<std::string> lacking = Lacking(ids, keys);
  // A table may number its stimuli, and name their files in another column.
  const v1::Column* key_column = nullptr;
  for (const v1::Column& column : table.attributes()) {
    if (lacking.empty() || key_column) break;
    std::vector<std::string> candidates;
    for (const std::string& text : column.texts()) candidates.push_back(StimulusId(text));
    const std::string dropped = DropFolderBeforeIds(candidates, ids);
    if (!AreDistinct(candidates) || !Lacking(ids, candidates).empty()) continue;
    folder = dropped;
    keys = std::move(candidates);
    key_column = &column;
  }
  if (!lacking.empty() && !key_column) {
    std::string remedy = FolderRemedy(keys, ids);
    if (remedy.empty()) {
      remedy = DidYouMean(lacking[0], keys) + " Give each stimulus a row, with its id.";
    }
    return BadInput(input.label(), " has no row for ", QuotedList(lacking), ".", remedy);
  }
  if (!folder.empty()) {
    importing.Note(DroppedFolderNote("The ids of " + Quoted(input.label()), "stimuli", folder));
  }
  NoteLeftOut(Lacking(keys, ids), "as they have attributes but are not among the stimuli",
              importing);
  for (v1::Column& column : SelectRows(table.attributes(), IndicesOf(ids, keys))) {
    if (key_column && column.name() == key_column->name()) continue;
    auto& attributes = *set.mutable_attributes();
    const auto same = std::ranges::find(attributes, column.name(), &v1::Column::name);
    *(same == attributes.end() ? attributes.Add() : &*same) = std::move(column);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Data> ImportStimuli(Importing& importing) {
  v1::Data data;
  ASSIGN_OR_RETURN(*data.mutable_stimulus_set(), FromFiles(importing));
  if (importing.request.has_attributes()) {
    RETURN_IF_ERROR(AtField(
        "attributes",
        AttachAttributes(importing.request.attributes(), *data.mutable_stimulus_set(), importing)));
  }
  return data;
}

}  // namespace likeness::store
