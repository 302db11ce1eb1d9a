# How Likeness declares a target. Each takes NAME SOURCES file... DEPS target...

add_custom_target(programs)   # What users run.
add_custom_target(benchmarks) # Helpers of ./dev bench.
add_custom_target(generated)  # Generated sources, which clang-tidy needs.

# The layers: a service or client may link common/ and its own folder, never another service.
# services/local, which joins them, and the tests are exempt.
function(likeness_check_layers name)
  file(RELATIVE_PATH here ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX MATCH "^(services/[^/]+|[^/]+)" layer ${here})
  set_target_properties(${name} PROPERTIES LIKENESS_LAYER ${layer})
  foreach(dependency ${ARGN})
    if(TARGET ${dependency} AND NOT layer MATCHES "^(services/local|tests)$")
      get_target_property(other ${dependency} LIKENESS_LAYER)
      if(other AND NOT other MATCHES "^(common|${layer})$")
        message(FATAL_ERROR "${name} (${layer}) may not depend on ${dependency} (${other}).")
      endif()
    endif()
  endforeach()
endfunction()

function(likeness_configure name precompiled)
  cmake_parse_arguments(arg "" "" "SOURCES;DEPS" ${ARGN})
  target_sources(${name} PRIVATE ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC ${arg_DEPS} protobuf::libprotobuf)
  target_precompile_headers(${name} REUSE_FROM ${precompiled})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -Wall -Wextra -Werror -Wno-sign-compare
                                         -Wno-missing-field-initializers)
  likeness_check_layers(${name} ${arg_DEPS})
endfunction()

function(likeness_library name)
  add_library(${name} STATIC)
  likeness_configure(${name} likeness_precompiled ${ARGN})
endfunction()

function(likeness_program name)
  add_executable(${name})
  likeness_configure(${name} likeness_precompiled ${ARGN})
  add_dependencies(programs ${name})
endfunction()

function(likeness_test name)
  add_executable(${name})
  likeness_configure(${name} likeness_precompiled_for_tests ${ARGN})
  target_link_libraries(${name} PUBLIC likeness_test_support GTest::gmock_main rapidcheck)
  target_compile_options(${name} PRIVATE -O0) # Tests take longer to optimise than to run.
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

# Compiles these sources for AVX-512, AVX2 and plain x86-64, to be chosen at run time. They get only
# the fused operations that they ask for, so that no bit depends on how a loop is cut.
function(likeness_kernels)
  set_source_files_properties(${ARGN} PROPERTIES
    COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSE2)"
    COMPILE_OPTIONS "-O3;-ffp-contract=off")
endfunction()

# A library of all the sources in and beneath FOLDERS (by default this one), but for a main.cc and
# those named after EXCEPT.
function(likeness_glob_library name precompiled)
  cmake_parse_arguments(arg "" "" "FOLDERS;EXCEPT;DEPS" ${ARGN})
  if(NOT arg_FOLDERS)
    set(arg_FOLDERS ${CMAKE_CURRENT_SOURCE_DIR})
  endif()
  list(TRANSFORM arg_FOLDERS APPEND /*.cc)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${arg_FOLDERS})
  foreach(name_of_file main.cc ${arg_EXCEPT})
    list(FILTER sources EXCLUDE REGEX "/${name_of_file}$")
  endforeach()
  add_library(${name} STATIC)
  likeness_configure(${name} ${precompiled} SOURCES ${sources} DEPS ${arg_DEPS})
endfunction()

# Such a library. Its sources named *kernels.cc are compiled by likeness_kernels.
function(likeness_folder_library name)
  likeness_glob_library(${name} likeness_precompiled ${ARGN})
  target_compile_options(${name} PRIVATE -ftree-vectorize)
  get_target_property(sources ${name} SOURCES)
  list(FILTER sources INCLUDE REGEX "kernels\\.cc$")
  likeness_kernels(${sources})
endfunction()

# Such a library on ATen's tensors. Any of its sources may hold Highway's kernels, for which
# AVX-512, AVX2 and the baseline are enough: every further target is compiled anew.
function(likeness_network_library name)
  likeness_glob_library(${name} likeness_precompiled_for_networks ${ARGN})
  target_compile_definitions(${name} PRIVATE
    "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSE2|HWY_EMU128|HWY_SCALAR)")
endfunction()
