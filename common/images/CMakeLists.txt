pkg_check_modules(vips REQUIRED IMPORTED_TARGET vips)
# Its flags change nothing on x86-64 Linux, but would rule out the precompiled header.
set_property(TARGET PkgConfig::vips PROPERTY INTERFACE_COMPILE_OPTIONS "")

likeness_network_library(likeness_images DEPS likeness_errors likeness_fourier hwy::hwy)
target_link_libraries(likeness_images PRIVATE PkgConfig::vips)
