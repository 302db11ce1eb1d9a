// From a study file to the requests of its jobs. It knows commands only through their descriptors.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/api/commands.h"
#include "likeness/v1/studies.pb.h"
#include "services/studies/plan/faults.h"
#include "services/studies/plan/shorthand.h"

namespace likeness::studies {

// An Input of a step's request that an earlier step's output will fill.
struct Link {
  v1::Input* input;
  int step;
  std::string output;  // Empty for the main one.
  int line;
};

// A word that is neither a step nor an upload.
struct StoredName {
  std::string name;
  v1::Content content;
  int line;
};

struct Step {
  std::string_view command() const;
  // Such as "embed DINOv2".
  std::string Name() const;
  // That of the field at fault, or else the step's own.
  int LineOf(const absl::Status& failure) const;

  // What it is about: its name, or the label of the Input that it is nested in. A step that was
  // written several times has them all.
  std::vector<std::string> labels;
  int line;
  std::unique_ptr<Message> request;
  std::vector<Link> links;
  std::map<std::string, int> field_lines;  // By field path, such as "models[2]".
  bool broken = false;                     // The plan has a fault in its fields.
};

struct Plan {
  std::string file_name;
  std::string title;
  std::string description;
  std::vector<Step> steps;  // Each comes after those that it reads.
  std::vector<std::string> step_names;
  std::set<std::string> paths;  // These two are as in CheckStudyResponse.
  std::set<std::string> needed_paths;
  std::vector<StoredName> stored_names;
  Faults faults;
};

using Uploads = google::protobuf::RepeatedPtrField<v1::StudyUpload>;

// Goes on past a fault, to find the others. With null `uploads`, it is not yet known which words
// are files: the plan then serves for its paths only.
Plan DraftPlan(std::string_view study, std::string_view file_name, const Uploads* uploads,
               const LayerNames& all_layers = {});
// The same, but faults are an error that names the file and their lines.
absl::StatusOr<Plan> PlanStudy(std::string_view study, std::string_view file_name,
                               const Uploads* uploads, const LayerNames& all_layers = {});

}  // namespace likeness::studies
