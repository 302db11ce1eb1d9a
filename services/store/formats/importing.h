// What the importers of all contents share. None of it is thread-safe.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/formats.pb.h"

namespace likeness::store {

// One import in progress.
class Importing {
 public:
  Importing(const v1::ImportRequest& request, Context& context)
      : request(request), context(context) {}

  // Runs `read`, and puts the file's path before its error and its notes.
  template <typename Read>
  auto InFile(std::string_view path, Read read) -> decltype(read()) {
    path_ = path;
    auto result = read();
    path_.clear();
    if (result.ok()) return result;
    if constexpr (std::is_same_v<decltype(result), absl::Status>) {
      return Within(path, result);
    } else {
      return Within(path, result.status());
    }
  }

  // Something the user must know. The same note on many files is given once.
  template <typename... Pieces>
  void Note(const Pieces&... pieces) {
    AddNote(absl::StrCat(pieces...));
  }
  std::vector<std::string> Notes() const;

  // The ids and attributes that the user gave for an unlabelled file, or null.
  const v1::StimulusSet* stimuli() const {
    return request.has_stimuli() ? &request.stimuli().value().stimulus_set() : nullptr;
  }
  // Those, or else the stimuli of the analysis that will read the data. Empty if there are neither.
  const v1::StimulusSet& expected_stimuli() const {
    return stimuli() ? *stimuli() : request.expected_stimuli().value().stimulus_set();
  }

  const v1::ImportRequest& request;
  Context& context;

 private:
  void AddNote(std::string note);

  std::string path_;
  std::vector<std::pair<std::string, std::vector<std::string>>> notes_;  // With their paths.
};

absl::StatusOr<v1::Data> ImportStimuli(Importing& importing);
absl::StatusOr<v1::Data> ImportTable(Importing& importing);
absl::StatusOr<v1::Data> ImportFeatures(Importing& importing);
absl::StatusOr<v1::Data> ImportLatents(Importing& importing);
absl::StatusOr<v1::Data> ImportRdms(Importing& importing);
absl::StatusOr<v1::Data> ImportModel(Importing& importing);
absl::StatusOr<v1::Data> ImportArrangements(Importing& importing);
absl::StatusOr<v1::Data> ImportRecording(Importing& importing);
absl::StatusOr<v1::Data> ImportEpochs(Importing& importing);
absl::StatusOr<v1::Data> ImportMaps(Importing& importing);

}  // namespace likeness::store
