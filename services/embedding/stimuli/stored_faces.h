// Faces that were found earlier, by `detect` or by another program.
#pragma once

#include <map>
#include <string>

#include "common/errors/status.h"
#include "common/images/image.h"
#include "likeness/v1/data.pb.h"
#include "services/embedding/faces/face.h"

namespace likeness::embedding {

// Thread-safe.
class StoredFaces {
 public:
  // Joins the table's rows to the stimuli by id. Each row has five landmarks under the names that
  // `detect` gives them, or dlib's 68. Of several rows for an image, the column `chosen` marks one.
  static absl::StatusOr<StoredFaces> Read(const v1::Input& table, const v1::StimulusSet& stimuli,
                                          bool needs_boxes);

  // Null if the table has no face for the image. Fails if the face does not lie in it.
  absl::StatusOr<const Face*> Find(const std::string& id, Size upright) const;

  // A sentence for a methods section.
  const std::string& methods() const { return methods_; }

 private:
  std::map<std::string, Face> faces_;
  std::string methods_;
};

}  // namespace likeness::embedding
