// Tables that say something about each stimulus.
#include <algorithm>
#include <set>

#include "clients/cli/init/survey.h"
#include "common/data/columns.h"
#include "common/data/names.h"
#include "common/data/shared_folder.h"
#include "common/data/text_columns.h"
#include "common/errors/phrases.h"

namespace likeness::cli {

std::optional<Source> AsCaptions(const Source& table) {
  std::vector<const v1::Column*> texts, files, named;
  for (const v1::Column& column : table.data.table().columns()) {
    if (!column.texts().empty() && std::ranges::all_of(column.texts(), IsImageName)) {
      files.push_back(&column);
    } else if (!column.texts().empty() && NamesTexts(column.name())) {
      texts.push_back(&column);
    } else if (NamesStimuli(column.name())) {
      named.push_back(&column);
    }
  }
  if (!files.empty()) named = files;
  if (texts.size() != 1 || named.size() != 1) return std::nullopt;
  std::set<std::string> ids;
  for (const std::string& cell : TextsOf(*named[0])) ids.insert(StimulusId(cell));
  // Trials that show each text again and again have no choice of captions.
  const std::set<std::string> distinct(texts[0]->texts().begin(), texts[0]->texts().end());
  if (distinct.size() <= ids.size()) return std::nullopt;
  Source captions{Source::kCaptions, table.paths, v1::CONTENT_TABLE};
  captions.settings = {{"stimulus_column", named[0]->name()}};
  captions.data.mutable_stimulus_set()->mutable_ids()->Assign(ids.begin(), ids.end());
  captions.stimulus_count = std::ssize(ids);
  captions.summary = "captions of " + Counted(captions.stimulus_count, "stimulus", "stimuli");
  return captions;
}

void DropImageFolders(Survey& survey) {
  for (Source& table : survey.sources) {
    if (table.kind != Source::kList && table.kind != Source::kCaptions) continue;
    const std::vector<std::string> paths = ToVector(table.stimuli().ids());
    const auto has_these_paths = [&](const Source& data) {
      return (data.kind == Source::kJudgements || data.kind == Source::kRdms) &&
             std::ranges::count(data.stimuli().ids(), paths[0]) > 0;
    };
    if (paths.empty() || std::ranges::any_of(survey.sources, has_these_paths)) continue;
    for (const Source& images : survey.sources) {
      if (images.kind != Source::kImages) continue;
      std::vector<std::string> ids = paths;
      const std::string folder = DropFolderBeforeIds(ids, ToVector(images.stimuli().ids()));
      // "faces/1" is not the "1" of a folder of houses.
      if (!("/" + folder).ends_with(absl::StrCat("/", BaseName(images.paths[0]), "/"))) continue;
      table.data.mutable_stimulus_set()->mutable_ids()->Assign(ids.begin(), ids.end());
      break;
    }
  }
}

}  // namespace likeness::cli
