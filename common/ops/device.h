// Where networks run, which decides between the tuned Ops and their portable twins.
#pragma once

#include <c10/core/Device.h>

#include <string>
#include <utility>

#include "common/errors/status.h"

namespace likeness {

struct Device {
  at::Device place = at::kCPU;
  // Ops are plain ATen, which runs anywhere and is differentiable. Only the CPU has others.
  bool portable = false;
  // The images in a batch. 0 leaves that to the architecture, which knows the CPU's caches.
  int64_t batch_size = 0;
  // For people, such as "cuda:0 (NVIDIA H100)". Empty for the tuned CPU.
  std::string description;
};

// Takes "cpu", "cuda", "cuda:N" or "cpu-portable", and refuses a device that cannot be used.
absl::StatusOr<Device> OpenDevice(const std::string& name);

// The device that this process loads networks for. It is set before any job, if at all.
Device& ProcessDevice();
// Sets it, and gives its description.
absl::StatusOr<std::string> OpenProcessDevice(const std::string& name);

// While it lives, this thread makes Ops and tensors for `device`, which must outlive it.
class OnDevice {
 public:
  explicit OnDevice(const Device& device) : outer_(std::exchange(current_, &device)) {}
  OnDevice(const OnDevice&) = delete;
  ~OnDevice() { current_ = outer_; }

  // Outside any, the tuned CPU.
  static const Device& Current();

 private:
  static inline thread_local const Device* current_ = nullptr;
  const Device* const outer_;
};

// An architecture's batch size on the current device, given the one that suits the tuned Ops.
inline int64_t BatchSize(int64_t tuned) {
  const int64_t size = OnDevice::Current().batch_size;
  return size > 0 ? size : tuned;
}

}  // namespace likeness
