#include "services/faces/service.h"

#include "common/ops/device.h"

namespace likeness::faces {

Service MakeService() {
  // With a second slot, training holds up no synthesis.
  return {.analyses = {}, .slots = 2, .open_device = OpenProcessDevice};
}

}  // namespace likeness::faces
