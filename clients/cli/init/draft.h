#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "clients/cli/init/survey.h"

namespace likeness::cli {

struct Draft {
  std::string text;  // Of the study file. Empty if there is nothing to analyse.
  std::vector<const Source*> used;
};

// `from_study` leads from the study file's folder to the one that was surveyed.
Draft DraftStudy(const Folder& folder, const Survey& survey,
                 const std::filesystem::path& from_study);

}  // namespace likeness::cli
