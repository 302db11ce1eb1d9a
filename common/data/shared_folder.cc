#include "common/data/shared_folder.h"

#include <algorithm>
#include <unordered_set>

#include "absl/strings/str_cat.h"
#include "common/errors/wording.h"

namespace likeness {

std::string FolderBeforeIds(std::span<const std::string> names,
                            absl::FunctionRef<bool(const std::string&)> is_id) {
  for (size_t size = 0; !names.empty();) {
    const std::string folder = names[0].substr(0, size);
    if (!std::ranges::all_of(names, [&](auto& name) { return name.starts_with(folder); })) break;
    if (std::ranges::any_of(names, [&](auto& name) { return is_id(name.substr(size)); })) {
      return folder;
    }
    const size_t slash = names[0].find('/', size);
    if (slash == std::string::npos) break;
    size = slash + 1;
  }
  return "";
}

std::string DropFolderBeforeIds(std::vector<std::string>& names, std::span<const std::string> ids) {
  if (names.empty() || names[0].find('/') == std::string::npos) return "";
  const std::unordered_set<std::string_view> known(ids.begin(), ids.end());
  const std::string folder =
      FolderBeforeIds(names, [&](const std::string& name) { return known.contains(name); });
  for (std::string& name : names) name.erase(0, folder.size());
  return folder;
}

std::string DroppedFolderNote(std::string_view names, std::string_view stimuli,
                              std::string_view folder) {
  return absl::StrCat(names, " were matched to ", Quoted(stimuli), " without the ", Quoted(folder),
                      " before each.");
}

}  // namespace likeness
