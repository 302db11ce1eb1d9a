find_package(dnnl CONFIG REQUIRED GLOBAL)
# ATen alone. Torch's own package would bring its flags, and link all of itself.
foreach(library torch torch_cpu c10)
  find_library(${library}_LIBRARY ${library} REQUIRED)
endforeach()

likeness_network_library(likeness_ops
  DEPS likeness_errors hwy::hwy DNNL::dnnl ${torch_cpu_LIBRARY} ${c10_LIBRARY})

# Nothing calls libtorch itself. It loads the back ends that it was built with, such as CUDA's.
target_link_options(likeness_ops INTERFACE
  "LINKER:--push-state,--no-as-needed,${torch_LIBRARY},--pop-state")
