set(harness case.cc child.cc main.cc network_targets.cc store_targets.cc text_targets.cc)
# Every build compiles the harness, and so lints it, which keeps it up with the parsers.
likeness_library(likeness_fuzz_harness SOURCES ${harness} DEPS likeness_networks)

# `fuzzer` has the harness and the parsers as Clang instruments them. The linker takes those before
# their plain forms, and all else from the ordinary libraries.
set(parsers
    "common/checkpoints/(archives|config|cursor|pickle.*|processors|pytorch|safetensors)"
    "common/checkpoints/(state_dict|tensor_index)"
    "common/data/(array|kinds|names|natural_order|square_rdm|table|text_columns)"
    "common/eeg/(file_names|label_rows|layout)" "common/errors/wording"
    "common/models/(file_choice|records)"
    "services/decoding/preprocessing/plan/(amplitudes|event_names|lists|rows)"
    "services/embedding/(onnx/screening|tokenizer/.*)" "services/statistics/trials/condition"
    "services/store/(catalog/names|formats/.*)"
    "services/studies/plan/(faults|keys|plan.*|shorthand|step_syntax|yaml_tree)")
list(JOIN parsers "|" parsers)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     ${PROJECT_SOURCE_DIR}/common/*.cc ${PROJECT_SOURCE_DIR}/services/*.cc)
list(FILTER sources INCLUDE REGEX "^(${parsers})\\.cc$")
# child.cc stands in for the last two.
list(FILTER sources EXCLUDE REGEX "(export|_writer|/child_process|/main)\\.cc$")
list(TRANSFORM harness PREPEND tests/fuzz/)

set(environment ${CMAKE_PREFIX_PATH})
list(TRANSFORM glib_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE glib_flags)
set(clang ${environment}/bin/clang++-22 --target=x86_64-conda-linux-gnu
    --gcc-toolchain=${environment} --sysroot=${environment}/x86_64-conda-linux-gnu/sysroot
    -isystem${environment}/include -I${PROJECT_BINARY_DIR}/protos ${glib_flags}
    -I${PROJECT_SOURCE_DIR} -std=gnu++20 -O1 -gline-tables-only -gdwarf-4 -w -fPIE
    -fclang-abi-compat=17 # Names templates as GCC does.
    -DNDEBUG -DPROTOBUF_USE_DLLS -D_GLIBCXX_ASSERTIONS
    -fsanitize=fuzzer-no-link,address,undefined
    # These two halve the build. The address sanitizer catches nearly all that those checks would.
    -fsanitize-address-outline-instrumentation
    -fno-sanitize=null,alignment,object-size,vptr,function,pointer-overflow)

function(likeness_instrument source output)
  add_custom_command(OUTPUT ${output} DEPFILE ${output}.d DEPENDS ${source} ${precompiled} VERBATIM
                     COMMAND ${clang} ${ARGN} -MMD -MF ${output}.d -c ${source} -o ${output})
endfunction()

set(headers "\"cmake/unsanitized_libraries.h\"" ${library_headers}
    "\"likeness/v1/formats.pb.h\"" "\"likeness/v1/result.pb.h\"")
list(TRANSFORM headers REPLACE ".+" "#include \\0\n")
string(JOIN "" headers ${headers})
set(header ${CMAKE_CURRENT_BINARY_DIR}/libraries.h)
file(CONFIGURE OUTPUT ${header} CONTENT "${headers}")
likeness_instrument(${header} ${header}.pch -fpch-instantiate-templates -xc++-header)
set(precompiled ${header}.pch)

foreach(source ${harness} tests/support/test_context.cc ${sources})
  string(REPLACE "/" "-" object ${source}.o)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${object})
  likeness_instrument(${PROJECT_SOURCE_DIR}/${source} ${object} -include-pch ${precompiled})
  list(APPEND objects ${object})
endforeach()

set(runtimes fuzzer asan_static asan asan_cxx)
list(TRANSFORM runtimes REPLACE ".+" "${environment}/lib/clang/22/lib/linux/libclang_rt.\\0-x86_64.a")
list(JOIN runtimes "," runtimes)
add_executable(fuzzer EXCLUDE_FROM_ALL ${objects})
set_target_properties(fuzzer PROPERTIES LINKER_LANGUAGE CXX ENABLE_EXPORTS ON
                                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_options(fuzzer PRIVATE "LINKER:--whole-archive,${runtimes},--no-whole-archive")
target_link_libraries(fuzzer PRIVATE likeness_networks likeness_numerics likeness_studies
                      ${matio_LIBRARY} ${hdf5_LIBRARY} ${expat_LIBRARY} ${z_LIBRARY}
                      dl pthread resolv rt)
