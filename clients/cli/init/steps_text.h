// The `steps` of a study that is being written.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "clients/cli/init/folder.h"
#include "clients/cli/init/source.h"

namespace likeness::cli {

// Such as "people.mat:judged", or "s1.csv and 19 more".
std::string NameOf(const Source& source);
// Images that lie among the data are listed, or the study file, its report and any picture that is
// saved there later would become a part of them.
std::vector<std::string> WrittenPaths(const Folder& folder, const Source& source);
// Such as "people judged".
std::string StemOf(const Source& source);

class StepsText {
 public:
  StepsText(const Folder& folder, std::filesystem::path from_study);

  // The YAML by which a step reads the source: its path, or the name of a step that is added for
  // it. A matrix without ids gets a question, which offers the ids of `order`.
  std::string Input(const Source& source, const Source* order = nullptr);
  // The YAML of the source's files, each as a table of trials.
  std::string Tables(const Source& source);
  // The lines of a step that reads these trials.
  std::string TrialFields(const Source& trials);
  // `fields` are lines, six spaces in. Returns the YAML of its name, which is made distinct.
  std::string Add(const std::string& name, std::string_view comment, std::string_view command,
                  std::string_view fields);
  // Whether the word would be taken for a step or a file.
  bool IsTaken(std::string_view word) const;

  const std::string& text() const { return text_; }
  const std::vector<const Source*>& used() const { return used_; }

 private:
  std::string Paths(const Source& source) const;
  std::string AddImport(const Source& source, const Source* order);

  const Folder& folder_;
  const std::filesystem::path from_study_;
  std::set<std::string> names_ = {"evaluate", "compare"};
  std::map<const Source*, std::string> inputs_;
  std::vector<const Source*> used_;
  std::string text_;
};

}  // namespace likeness::cli
