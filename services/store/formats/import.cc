#include "services/store/formats/import.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "common/api/commands.h"
#include "common/data/kinds.h"
#include "common/data/names.h"
#include "common/errors/wording.h"
#include "services/store/formats/files.h"
#include "services/store/formats/importing.h"

namespace likeness::store {
namespace {

// Each file of a folder may bring a note of its own.
constexpr size_t kMostNotes = 50;

struct Importer {
  v1::Content content;
  std::string_view title;
  absl::StatusOr<v1::Data> (*run)(Importing&);
};

constexpr Importer kImporters[] = {
    {v1::CONTENT_STIMULI, "Stimuli", ImportStimuli},
    {v1::CONTENT_TABLE, "Table", ImportTable},
    {v1::CONTENT_FEATURES, "Features", ImportFeatures},
    {v1::CONTENT_RDMS, "RDMs", ImportRdms},
    {v1::CONTENT_MODEL, "Model", ImportModel},
    {v1::CONTENT_ARRANGEMENTS, "Arrangements", ImportArrangements},
    {v1::CONTENT_RECORDING, "Recording", ImportRecording},
    {v1::CONTENT_EPOCHS, "Epochs", ImportEpochs},
    {v1::CONTENT_MAPS, "Maps", ImportMaps},
    {v1::CONTENT_LATENTS, "Latents", ImportLatents},
};

// Options that any other content would pass over in silence.
constexpr std::pair<std::string_view, std::string_view> kContentsOfOptions[] = {
    {"events stim_channels trigger_mask", "recording"},
    {"labels", "epochs"},
    {"pair_columns value_column", "rdms"},
    {"participant_column", "features rdms latents maps"},
    {"id_column id_variable", "stimuli features rdms latents maps"},
    {"tmin", "epochs maps"},
    {"unit channels participant task", "recording epochs"},
    {"rate axes files_are", "recording epochs maps"}};

// Options that name a part of a file, and the formats that have no such part.
constexpr std::pair<std::string_view, std::string_view> kFormatsWithoutOptions[] = {
    {"variable id_variable", "npy csv tsv"},
    {"pair_columns value_column participant_column id_column", "npy"}};

absl::Status CheckOptionsFit(const v1::ImportRequest& request) {
  std::vector<const FieldDescriptor*> given;
  request.GetReflection()->ListFields(request, &given);
  for (const FieldDescriptor* field : given) {
    for (const auto& [options, contents] : kContentsOfOptions) {
      if (!IsOneOf(field->name(), options) || IsOneOf(Spelling(request.content()), contents))
        continue;
      return AtField(field->name(), BadInput(field->name(), " is only for these kinds of import: ",
                                             absl::StrReplaceAll(contents, {{" ", ", "}}), "."));
    }
    for (const auto& [options, formats] : kFormatsWithoutOptions) {
      const auto lacks = [&](const v1::File& file) {
        return IsOneOf(Extension(file.path()), formats);
      };
      if (!IsOneOf(field->name(), options) || !std::ranges::all_of(request.files(), lacks))
        continue;
      return AtField(field->name(), BadInput(field->name(), " names nothing in a file such as ",
                                             Quoted(request.files(0).path()), ". Leave it out."));
    }
  }
  return absl::OkStatus();
}

}  // namespace

void Importing::AddNote(std::string note) {
  auto found = std::ranges::find(notes_, note, &decltype(notes_)::value_type::first);
  if (found == notes_.end()) {
    if (notes_.size() >= kMostNotes && !path_.empty()) return;
    found = notes_.insert(found, {note, {}});
  }
  std::vector<std::string>& paths = found->second;
  if (!path_.empty() && (paths.empty() || paths.back() != path_)) paths.push_back(path_);
}

std::vector<std::string> Importing::Notes() const {
  std::vector<std::string> notes;
  for (const auto& [note, paths] : notes_) {
    const std::string place = paths.size() == 1 ? paths[0] : QuotedList(paths, 3);
    notes.push_back(absl::StrCat(place, place.empty() ? "" : ": ", note));
  }
  if (notes.size() >= kMostNotes) notes.emplace_back("Any further notes are not shown.");
  return notes;
}

absl::StatusOr<v1::Result> Import(const v1::ImportRequest& request, Context& context) {
  const Importer* importer = std::ranges::find(kImporters, request.content(), &Importer::content);
  if (importer == std::end(kImporters)) {
    return AtField("content", BadInput("Say what the files hold."));
  }
  if (request.has_attributes() && request.content() != v1::CONTENT_STIMULI) {
    return AtField("attributes", BadInput("--attributes is for stimuli. Features and RDMs take "
                                          "the attributes of their --stimuli."));
  }
  RETURN_IF_ERROR(CheckOptionsFit(request));
  for (const v1::File& file : request.files()) {
    RETURN_IF_ERROR(AtField("files", CheckRelativePath(file.path())));
  }
  Importing importing(request, context);
  v1::Result result;
  v1::Output& output = *result.add_outputs();
  output.set_title(importer->title);
  ASSIGN_OR_RETURN(*output.mutable_data(), importer->run(importing));
  RETURN_IF_ERROR(Within(request.files(0).path(), Validate(output.data())));
  for (std::string& note : importing.Notes()) result.add_notes(std::move(note));
  return result;
}

}  // namespace likeness::store
