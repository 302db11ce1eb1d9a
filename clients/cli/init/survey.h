// Finds out what a folder's files are, by having the server read them.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "clients/cli/init/prober.h"

namespace likeness::cli {

struct Survey {
  std::deque<Source> sources;  // They point to one another.
  Unused unused;
};

absl::Status MakeSurvey(const Folder& folder, Connection& connection, Survey& survey);

// How much of their paths two sources share.
int Nearness(const Source& a, const Source& b);

// The parts of MakeSurvey.

inline constexpr std::string_view kTables = "csv tsv txt dat xlsx xls ods";
bool NamesFeatures(std::string_view path);
// A table of trials may also read as RDMs, which is right only if it says that they are.
bool HoldsRdms(const Source& table, const Source& rdms);

// Files that belong together, as one for each participant does. Returns the others.
std::vector<std::string> FindGroups(const Folder& folder, const std::vector<std::string>& all_files,
                                    Prober& prober, Survey& survey);
// Joins single participants' trials of the same stimuli, such as alice.csv and bob.csv.
void GroupLoners(Prober& prober, Survey& survey);

// Every folder that could be meant as the stimuli, outer ones first. Their ids go by the files'
// names, so no image is sent.
void FindImages(const Folder& folder, Survey& survey);
void AddImageSet(const Folder& folder, const std::string& path, Survey& survey);
// Recordings and epochs that have conditions to decode. Returns the files that it has dealt with.
std::vector<std::string> FindEeg(const Folder& folder, Prober& prober, Survey& survey);
// Ratings, arrangements, triplets or old/new trials. `table` has been imported by ImportEach.
// NOT_FOUND unless its columns are like those of trials.
absl::StatusOr<Source> AsTrials(const Source& table, Prober& prober);
absl::StatusOr<Source> AsArrangements(const std::vector<std::string>& paths, Prober& prober);
// Finds the stimuli that the trials name, and then takes their ids.
void JoinTrials(Source& trials, const Folder& folder, Survey& survey, Prober& prober);
// Finds a table that says who knows which of the stimuli of ratings.
void FindFamiliarity(Survey& survey, Prober& prober);

// A table with a row for each of several captions of each stimulus.
std::optional<Source> AsCaptions(const Source& table);
// Gives tables that name images by their paths the images' ids, as the steps will.
void DropImageFolders(Survey& survey);

}  // namespace likeness::cli
