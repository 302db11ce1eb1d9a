#include "clients/cli/init/participant_files.h"

#include <algorithm>
#include <map>
#include <regex>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "clients/cli/init/folder.h"
#include "common/data/names.h"
#include "common/data/text_columns.h"

namespace likeness::cli {

bool NameAParticipantEach(std::span<const std::string> files) {
  const std::regex numbered("([A-Za-z]+)[-_ ]?0*([0-9]+)");
  std::set<std::string> people;
  for (const std::string& file : files) {
    for (std::sregex_iterator found(file.begin(), file.end(), numbered), end; found != end;
         ++found) {
      if (!NamesParticipants(found->str(1)) && !IsOneOf(found->str(1), "s p pp vp")) continue;
      people.insert(found->str(2));
      break;
    }
  }
  if (!people.empty()) return people.size() == files.size();
  // A second number, or a second word that varies, may be that of a run or a task.
  const std::regex one_word("[^-_ 0-9]+"), one_number("[^0-9]*[0-9]+[^0-9]*");
  return std::ranges::all_of(files, [&](const std::string& file) {
    const std::string stem(WithoutExtension(BaseName(file)));
    return HasWord(BaseName(ParentOf(file)), "people participants subjects raters") &&
           !HasWord(stem, "run session ses sess block day") &&
           (std::regex_match(stem, one_word) ||
            (std::regex_match(stem, one_number) && WithoutDigits(file) == WithoutDigits(files[0])));
  });
}

bool AreInitials(std::string_view folder) {
  static const std::regex initials("[0-9]*[-_ ]?([A-Za-z]{2}|[A-Z]{3})[-_ ]?[0-9]*");
  const std::string name(folder);
  std::smatch found;
  // Groups, conditions and stages are abbreviated too.
  return std::regex_match(name, found, initials) &&
         !IsOneOf(found.str(1),
                  "hc ya oa pd ad td sz asd mci mdd ctl eo ec on off pre old new raw ica eeg meg "
                  "erp exp "
                  "run ses day");
}

std::vector<PeoplesFiles> FoldersOfPeople(std::span<const std::string> files) {
  constexpr size_t kFewestPeople = 3, kMostRuns = 8;
  // By the path with one folder's name left open, and then by that name.
  std::map<std::string, std::map<std::string, std::vector<std::string>>> alike;
  for (const std::string& file : files) {
    const std::vector<std::string> folders = absl::StrSplit(ParentOf(file), '/');
    for (size_t i = 0; i < folders.size() && folders[0] != "."; ++i) {
      std::vector<std::string> pattern = folders;
      pattern[i] = "*";
      alike[WithoutDigits(absl::StrJoin(pattern, "/"))][folders[i]].push_back(file);
    }
  }
  std::vector<PeoplesFiles> found;
  for (const auto& [pattern, folders] : alike) {
    PeoplesFiles set{.people = std::ssize(folders)};
    std::set<std::string> names;
    bool numbered = true, few_files = true, initials = true;
    for (const auto& [name, own] : folders) {
      set.files.insert(set.files.end(), own.begin(), own.end());
      names.insert(WithoutDigits(name));
      numbered &= WithoutDigits(name) != name;
      initials &= AreInitials(name) && own.size() <= kMostRuns;
      few_files &= own.size() < folders.size();
    }
    // Folders of tasks, groups or stages have a file for each of many people.
    if (names.size() > 1 &&
        (initials || (folders.size() >= kFewestPeople && (numbered || few_files)))) {
      set.numbered = numbered;
      found.push_back(std::move(set));
    }
  }
  std::ranges::stable_sort(found, std::greater(), &PeoplesFiles::people);
  return found;
}

}  // namespace likeness::cli
