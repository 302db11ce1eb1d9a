#include "common/ops/onednn.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <mutex>
#include <unordered_map>
#include <vector>

#include "common/ops/portable.h"

namespace likeness {
namespace {

dnnl::stream& Stream() {
  thread_local dnnl::stream stream(Cpu());
  return stream;
}

}  // namespace

void KeepWorkOnThisThread() {
  // This also sets OpenMP's count for the calling thread, which is the one that oneDNN obeys.
  thread_local std::once_flag once;
  static std::mutex mutex;
  std::call_once(once, [] {
    const std::lock_guard lock(mutex);
    at::set_num_threads(1);
  });
}

at::Tensor BorrowTensor(at::IntArrayRef shape, Workspace& workspace) {
  if (portable::Wanted()) return at::empty(shape, OnDevice::Current().place);
  const auto buffer = workspace.Borrow(c10::multiply_integers(shape) * sizeof(float));
  return at::from_blob(buffer.get(), shape, [buffer](void*) {}, at::kFloat);
}

const dnnl::engine& Cpu() {
  static const auto* const engine = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

Layout Strided(const dnnl::memory::dims& sizes, const dnnl::memory::dims& strides) {
  return {sizes, dnnl::memory::data_type::f32, strides};
}

Layout AnyLayout(const dnnl::memory::dims& sizes) {
  return {sizes, dnnl::memory::data_type::f32, dnnl::memory::format_tag::any};
}

dnnl::primitive_attr Attributes(Epilogue epilogue) {
  dnnl::post_ops steps;
  if (epilogue.adds_residual) steps.append_sum();
  switch (epilogue.activation) {
    case Activation::kNone:
      break;
    case Activation::kRelu:
      steps.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
      break;
    case Activation::kGelu:
      steps.append_eltwise(dnnl::algorithm::eltwise_gelu_erf, 0, 0);
      break;
    case Activation::kTanhGelu:
      steps.append_eltwise(dnnl::algorithm::eltwise_gelu_tanh, 0, 0);
      break;
    case Activation::kQuickGelu:
      steps.append_eltwise(dnnl::algorithm::eltwise_swish, kQuickGeluSlope, 0);
      break;
  }
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(steps);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return attributes;
}

std::shared_ptr<void> Pack(const at::Tensor& weights, const Layout& layout) {
  std::shared_ptr<void> packed = AllocateBuffer(layout.get_size());
  dnnl::memory from(Strided(weights.sizes().vec(), weights.strides().vec()), Cpu(),
                    weights.data_ptr());
  dnnl::memory to(layout, Cpu(), packed.get());
  dnnl::reorder(from, to).execute(Stream(), from, to);
  return packed;
}

void Kernel::Run(std::initializer_list<std::pair<int, const void*>> arguments,
                 Workspace& workspace) const {
  std::unordered_map<int, dnnl::memory> memories;
  const auto bind = [&](int role, const void* address) {
    memories.try_emplace(role, plan_.query_md(dnnl::query::exec_arg_md, role), Cpu(),
                         const_cast<void*>(address));
  };
  for (const auto& [role, address] : arguments) bind(role, address);
  std::shared_ptr<void> scratch;
  if (const size_t bytes = plan_.scratchpad_desc().get_size(); bytes > 0) {
    scratch = workspace.Borrow(bytes);
    bind(DNNL_ARG_SCRATCHPAD, scratch.get());
  }
  primitive_.execute(Stream(), memories);
}

Kernel MatrixProduct(const Layout& left, const Layout& right, const Layout& product) {
  return Kernel(dnnl::matmul::primitive_desc(Cpu(), left, right, product, Attributes()));
}

}  // namespace likeness
