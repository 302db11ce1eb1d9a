#include "services/faces/service.h"

#include "common/ops/device.h"
#include "services/faces/generator/sample.h"
#include "services/faces/generator/synthesise.h"

namespace likeness::faces {

Service MakeService() {
  // With a second slot, training holds up no synthesis.
  return {.analyses = {MakeAnalysis<v1::SampleLatentsRequest>("float32", SampleLatents),
                       MakeAnalysis<v1::SynthesiseFacesRequest>("float32", SynthesiseFaces)},
          .slots = 2,
          .open_device = OpenProcessDevice};
}

}  // namespace likeness::faces
