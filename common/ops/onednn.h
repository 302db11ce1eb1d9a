// What the CPU's Ops share in calling oneDNN.
#pragma once

#include <initializer_list>
#include <memory>
#include <oneapi/dnnl/dnnl.hpp>
#include <utility>

#include "common/ops/ops.h"

namespace likeness {

using Layout = dnnl::memory::desc;

const dnnl::engine& Cpu();

// Float32. Without strides, row-major.
Layout Strided(const dnnl::memory::dims& sizes, const dnnl::memory::dims& strides = {});
// Leaves the choice to the kernel.
Layout AnyLayout(const dnnl::memory::dims& sizes);

// Every primitive takes these: they keep it in float32 and let any thread run it.
dnnl::primitive_attr Attributes(Epilogue epilogue = {});

// A copy of the weights in the blocked layout that a kernel reads fastest.
std::shared_ptr<void> Pack(const at::Tensor& weights, const Layout& layout);

// A compiled primitive. Thread-safe.
class Kernel {
 public:
  explicit Kernel(const dnnl::primitive_desc& plan) : plan_(plan), primitive_(plan) {}

  Layout weights_layout() const { return plan_.weights_desc(); }
  // Takes each argument's DNNL_ARG_ role and address.
  void Run(std::initializer_list<std::pair<int, const void*>> arguments,
           Workspace& workspace) const;

 private:
  dnnl::primitive_desc plan_;
  dnnl::primitive primitive_;
};

Kernel MatrixProduct(const Layout& left, const Layout& right, const Layout& product);

}  // namespace likeness
