// What `likeness init` has learnt of a folder's files.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "likeness/v1/data.pb.h"
#include "likeness/v1/options.pb.h"

namespace likeness::cli {

// In a name, these say that RDMs are not participants'.
inline constexpr std::string_view kModelWords = "model models layer layers";

// A field of a step. One with a question is left for the user to fill in, and its value, if any,
// only served to learn more of the data.
struct Setting {
  std::string key;
  std::string value;
  std::string question;
  bool written = true;
  std::string remark;  // For a value that is no question.
};
using Settings = std::vector<Setting>;

// A file or folder, or several files that belong together.
struct Source {
  enum Kind {
    kImages,
    kList,
    kRdms,
    kFeatures,
    kJudgements,
    kRecognition,
    kStudyPhase,
    kEeg,
    kCaptions,
    kFamiliarity
  };

  // The ids and attributes of its stimuli. Empty if it has none.
  const v1::StimulusSet& stimuli() const { return data.stimulus_set(); }

  Kind kind;
  std::vector<std::string> paths;
  v1::Content content = v1::CONTENT_UNSPECIFIED;
  Settings import;
  // For trials and EEG: the step that reads it, with its fields.
  std::string command;
  Settings settings;

  v1::Data data;
  std::vector<std::string> digests;  // Of its imports.
  int64_t stimulus_count = 0;
  int64_t participants = 1;
  int64_t units = 0;
  std::vector<std::string> other_dimensions;  // Those between the participants and the stimuli.
  std::string summary;                        // Such as "ratings by 20 participants".
  std::string remarks;                        // What the server assumed or left out, in lines.
  bool named_as_models = false;               // By the files in its folder.
  bool names_participants = false;            // Within its files.
  bool may_not_be_participants = false;       // Its files or folders count as such, on no evidence.
  std::string doubt;                          // What to add to the reason, if it is not used.
  // For trials: the stimuli that they name, and the study phase of a test of recognition.
  const Source* named = nullptr;
  const Source* studied = nullptr;
  Settings studied_settings;            // Where the test's own files hold the study phase.
  const Source* familiarity = nullptr;  // For ratings: who knows which stimulus.
};

// Files and folders, with the reason.
using Unused = std::map<std::string, std::string>;

}  // namespace likeness::cli
