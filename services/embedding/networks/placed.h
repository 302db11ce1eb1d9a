#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "common/ops/device.h"
#include "services/embedding/networks/network.h"

namespace likeness::embedding {

// A network that runs on the device that it was built for, whichever thread runs it.
class PlacedNetwork : public Network {
 public:
  PlacedNetwork(std::unique_ptr<Network> network, Device device)
      : network_(std::move(network)), device_(std::move(device)) {
    outline_ = network_->outline();
    outline_.device = device_.description;
    if (!device_.place.is_cpu()) outline_.batch_bytes = 0;  // It counts the host's memory.
  }

  void Pass(Batch batch, Recorder& recorder, Workspace& workspace) const override {
    // Batches would only queue on a GPU, and each hold its memory meanwhile.
    std::unique_lock lock(one_batch_, std::defer_lock);
    if (!device_.place.is_cpu()) lock.lock();
    const OnDevice scope(device_);
    network_->Pass(batch, recorder, workspace);
  }

 private:
  const std::unique_ptr<Network> network_;
  const Device device_;
  mutable std::mutex one_batch_;
};

}  // namespace likeness::embedding
