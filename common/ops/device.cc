#include "common/ops/device.h"

#include <ATen/Context.h>
#include <ATen/ops/ones.h>
#include <dlfcn.h>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/errors/wording.h"

namespace likeness {
namespace {

constexpr int64_t kGpuBatchSize = 32;
// Unlike any architecture's own, so that checks show one that assumes its own.
constexpr int64_t kCheckingBatchSize = 3;

// From the driver, which LibTorch has started. LibTorch's own call needs CUDA's headers.
absl::StatusOr<std::string> GpuName(int ordinal) {
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) return absl::InternalError("NVIDIA's driver cannot be loaded.");
  const auto get = reinterpret_cast<int (*)(int*, int)>(dlsym(driver, "cuDeviceGet"));
  const auto get_name =
      reinterpret_cast<int (*)(char*, int, int)>(dlsym(driver, "cuDeviceGetName"));
  int gpu = 0;
  char name[256] = {};
  if (get(&gpu, ordinal) == 0 && get_name(name, sizeof(name) - 1, gpu) == 0) return name;
  return absl::InternalError("NVIDIA's driver does not name the GPU.");
}

absl::StatusOr<Device> OpenGpu(uint32_t ordinal) {
  if (!at::detail::getCUDAHooks().isBuilt()) {
    return BadInput(
        "This build of Likeness has no CUDA. Build it with `LIKENESS_DEV_VARIANT=cuda ./dev "
        "build`, or "
        "use --device cpu.");
  }
  if (const int count = at::detail::getCUDAHooks().deviceCount(); ordinal >= count) {
    return BadInput("There is no GPU ", ordinal, ": CUDA finds ", count,
                    ". Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, or use --device cpu.");
  }
  // TF32 keeps 10 bits of a float's 23.
  at::globalContext().setAllowTF32CuBLAS(false);
  at::globalContext().setAllowTF32CuDNN(false);
  at::globalContext().setDeterministicCuDNN(true);
  const at::Device place(at::kCUDA, static_cast<at::DeviceIndex>(ordinal));
  at::ones({1}, place).cpu();  // Throws now if this build has no kernels for the GPU.
  ASSIGN_OR_RETURN(const std::string name, GpuName(ordinal));
  return Device{place, true, kGpuBatchSize, absl::StrCat(place.str(), " (", name, ")")};
}

}  // namespace

absl::StatusOr<Device> OpenDevice(const std::string& name) {
  if (name == "cpu") return Device();
  if (name == "cpu-portable") return Device{at::kCPU, true, kCheckingBatchSize, name};
  std::string_view number = name;
  uint32_t ordinal = 0;
  if (name == "cuda" ||
      (absl::ConsumePrefix(&number, "cuda:") && absl::SimpleAtoi(number, &ordinal))) {
    return OpenGpu(ordinal);
  }
  return BadInput("No device is called ", Quoted(name),
                  ". Give cpu, cuda, cuda:N or cpu-portable.");
}

Device& ProcessDevice() {
  static auto* const device = new Device;
  return *device;
}

const Device& OnDevice::Current() {
  static const auto* const tuned = new Device;
  return current_ ? *current_ : *tuned;
}

absl::StatusOr<std::string> OpenProcessDevice(const std::string& name) {
  ASSIGN_OR_RETURN(ProcessDevice(), OpenDevice(name));
  return ProcessDevice().description;
}

}  // namespace likeness
