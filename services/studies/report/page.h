// report.html, from the files in templates/.
#pragma once

#include <string>
#include <vector>

#include "services/studies/report/sections.h"

namespace likeness::studies {

struct Page {
  std::string title;
  std::string description;
  std::string finding;
  std::vector<Section> sections;
  std::string methods;
  std::vector<std::string> notes;
  std::string provenance;  // As ProvenanceJson gives it.
};

// The page needs no other file, no script and no network. Every text in it is escaped.
std::string RenderPage(const Page& page);

}  // namespace likeness::studies
