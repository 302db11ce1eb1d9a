#include "services/faces/service.h"

#include "common/ops/device.h"
#include "services/faces/generator/sample.h"
#include "services/faces/generator/synthesise.h"
#include "services/faces/inversion/project.h"
#include "services/faces/mapper/jobs.h"

namespace likeness::faces {

Service MakeService() {
  // With a second slot, training holds up no synthesis.
  return {.analyses = {MakeAnalysis<v1::SampleLatentsRequest>("float32", SampleLatents),
                       MakeAnalysis<v1::SynthesiseFacesRequest>("float32", SynthesiseFaces),
                       MakeAnalysis<v1::ProjectFacesRequest>("float32", ProjectFaces),
                       MakeAnalysis<v1::FitMapperRequest>("float32", FitMapper),
                       MakeAnalysis<v1::MapFeaturesRequest>("float32", MapFeatures),
                       MakeAnalysis<v1::ScoreLatentsRequest>("float32", ScoreLatents)},
          .slots = 2,
          .open_device = OpenProcessDevice};
}

}  // namespace likeness::faces
