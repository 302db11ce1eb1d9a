#include <algorithm>
#include <set>

#include "clients/cli/init/survey.h"
#include "common/data/names.h"
#include "common/data/natural_order.h"
#include "common/errors/phrases.h"

namespace likeness::cli {
namespace {

constexpr size_t kMostSets = 50;

struct Tally {
  int own_images = 0;
  int images = 0;  // With those of its subfolders.
  bool has_own_data = false;
  std::set<std::string> subfolders;
};
using Tallies = std::map<std::string, Tally>;

Tallies TallyFolders(const Folder& folder) {
  Tallies tallies;
  for (const auto& [path, size] : folder.sizes) {
    const bool is_image = IsImageName(path);
    std::string at = ParentOf(path);
    tallies[at].own_images += is_image;
    tallies[at].has_own_data |= !is_image && !HasWord(BaseName(path), "readme license licence");
    for (tallies[at].images += is_image; at != "."; at = ParentOf(at)) {
      tallies[ParentOf(at)].images += is_image;
      tallies[ParentOf(at)].subfolders.insert(at);
    }
  }
  return tallies;
}

}  // namespace

void AddImageSet(const Folder& folder, const std::string& path, Survey& survey) {
  std::set<std::string, decltype(&NaturalLess)> ids(NaturalLess);
  for (const std::string& file : folder.FilesIn(path)) {
    if (IsImageName(file)) ids.insert(StimulusId(file.substr(path == "." ? 0 : path.size() + 1)));
  }
  Source& images = survey.sources.emplace_back(Source::kImages, std::vector{path});
  images.content = v1::CONTENT_STIMULI;
  images.data.mutable_stimulus_set()->mutable_ids()->Assign(ids.begin(), ids.end());
  images.stimulus_count = std::ssize(ids);
  images.summary = Counted(images.stimulus_count, "image");
}

void FindImages(const Folder& folder, Survey& survey) {
  const Tallies tallies = TallyFolders(folder);
  std::vector<std::string> sets;
  const auto has_own = [&](const std::string& path) { return tallies.at(path).own_images > 0; };
  for (const auto& [path, tally] : tallies) {
    // Beside other data, one subfolder of images is the stimuli, but several may be categories.
    const bool of_categories = std::ranges::count_if(tally.subfolders, has_own) > 1;
    const bool is_wrapper = !tally.has_own_data && path != ".";
    if (tally.images > 2 && (tally.own_images > 1 || of_categories || is_wrapper)) {
      sets.push_back(path);
    }
  }
  // The whole folder comes last, since the report may not be written into it.
  std::ranges::stable_sort(sets, {}, [](const std::string& path) {
    return std::pair(path == ".", std::ranges::count(path, '/'));
  });
  if (sets.size() > kMostSets) sets.erase(sets.begin() + kMostSets - 1, sets.end() - 1);
  for (const std::string& path : sets) AddImageSet(folder, path, survey);
}

}  // namespace likeness::cli
