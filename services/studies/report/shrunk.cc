#include "services/studies/report/shrunk.h"

#include "common/data/chunks.h"
#include "common/jobs/analysis.h"
#include "likeness/v1/embedding.pb.h"

namespace likeness::studies {

absl::StatusOr<Thumbnails> Shrunk(const v1::StimulusSet& stimuli, Context& context) {
  constexpr int kMostThumbnails = 2000;
  const int count = stimuli.images_size();
  if (count == 0 || count > kMostThumbnails) return Thumbnails();
  v1::MakeThumbnailsRequest request;
  *request.mutable_stimuli()->mutable_value()->mutable_stimulus_set() = stimuli;
  request.set_size(count <= 100 ? 160 : count <= 400 ? 80 : 48);
  ASSIGN_OR_RETURN(const std::string operation, context.subjobs().Start(request));
  ASSIGN_OR_RETURN(const v1::Result made, context.subjobs().Wait(operation, "thumbnails"));
  const v1::StimulusSet& set = made.outputs(0).data().stimulus_set();
  Thumbnails thumbnails;
  for (int i = 0; i < set.ids_size(); ++i) {
    ASSIGN_OR_RETURN(thumbnails[set.ids(i)], ReadFile(set.images(i), context));
  }
  return thumbnails;
}

}  // namespace likeness::studies
