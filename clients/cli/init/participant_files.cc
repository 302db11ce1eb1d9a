#include "clients/cli/init/participant_files.h"

#include <algorithm>
#include <regex>
#include <set>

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

}  // namespace likeness::cli
