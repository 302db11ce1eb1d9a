#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/jobs/analysis.h"
#include "common/process/flags.h"

namespace likeness {

// --device, for a program with services that take it. The services must outlive its use.
class DeviceFlag {
 public:
  void Declare(Flags& flags, std::span<Service> services) {
    for (Service& service : services) {
      if (service.open_device) services_.push_back(&service);
    }
    if (services_.empty()) return;
    flags.Text("device", "DEVICE", name_,
               "Where networks run: cpu (the default), cuda, cuda:N, or cpu-portable, which "
               "runs the GPU's code on the CPU, to check it.");
  }

  absl::Status Open() const {
    return Within("--device " + name_, CatchExceptions([&]() -> absl::Status {
                    for (Service* service : services_) {
                      ASSIGN_OR_RETURN(service->accelerator, service->open_device(name_));
                    }
                    return absl::OkStatus();
                  }));
  }

 private:
  std::vector<Service*> services_;
  std::string name_ = "cpu";
};

}  // namespace likeness
