likeness_library(likeness_errors
  SOURCES errors/phrases.cc errors/status.cc errors/wording.cc
  DEPS absl::status absl::statusor absl::strings absl::str_format absl::cord utf8_range::utf8_validity)

likeness_library(likeness_compute
  SOURCES compute/context.cc compute/machine.cc compute/sharding.cc compute/thread_pool.cc
  DEPS likeness_errors)

pkg_check_modules(glib REQUIRED IMPORTED_TARGET glib-2.0)
likeness_library(likeness_names
  SOURCES data/names.cc data/spelling.cc data/text_columns.cc
  DEPS absl::strings)
target_link_libraries(likeness_names PRIVATE PkgConfig::glib)

likeness_library(likeness_data
  SOURCES data/array.cc data/chunks.cc data/columns.cc data/digest.cc data/kinds.cc
          data/natural_order.cc data/shared_folder.cc data/square_rdm.cc data/stimulus_join.cc
          data/table.cc
  DEPS likeness_compute likeness_names likeness_protos OpenSSL::Crypto)

set(build_digest ${CMAKE_CURRENT_BINARY_DIR}/build_digest.cc)
add_custom_target(likeness_build_digest BYPRODUCTS ${build_digest} VERBATIM
                  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${build_digest}
                          -DVERSION=${PROJECT_VERSION} -P ${PROJECT_SOURCE_DIR}/cmake/build_digest.cmake)
likeness_library(likeness_build SOURCES ${build_digest})

likeness_library(likeness_api
  SOURCES api/commands.cc api/descriptor_set.cc api/option_limits.cc api/wire_status.cc
  DEPS likeness_errors likeness_protos)
set_source_files_properties(api/descriptor_set.cc PROPERTIES
                            COMPILE_OPTIONS --embed-dir=${PROJECT_BINARY_DIR}/protos
                            OBJECT_DEPENDS ${PROJECT_BINARY_DIR}/protos/likeness.binpb)

likeness_library(likeness_rdm_options
  SOURCES rdm_options/checks.cc rdm_options/repetition.cc
  DEPS likeness_api likeness_data likeness_names)

find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)

likeness_library(likeness_system SOURCES system/small_file.cc DEPS likeness_errors absl::cleanup)

likeness_library(likeness_disk SOURCES disk/files.cc disk/store_folder.cc DEPS likeness_data)

likeness_library(likeness_telemetry
  SOURCES telemetry/log.cc telemetry/metrics.cc
  DEPS likeness_compute absl::time nlohmann_json::nlohmann_json prometheus-cpp::core)

likeness_library(likeness_jobs
  SOURCES jobs/attempt.cc jobs/cache.cc jobs/queue.cc jobs/rehearsal.cc jobs/rehearse.cc
          jobs/timed_sharder.cc jobs/worker.cc
  DEPS likeness_api likeness_data likeness_models likeness_telemetry)

add_subdirectory(numerics)
add_subdirectory(eeg)
add_subdirectory(models)
add_subdirectory(images)
add_subdirectory(ops)
add_subdirectory(checkpoints)
add_subdirectory(rpc)

likeness_library(likeness_process
  SOURCES process/flags.cc process/process.cc
  DEPS likeness_build likeness_rpc likeness_telemetry absl::log_initialize CLI11::CLI11
       prometheus-cpp::pull)
set_source_files_properties(process/flags.cc PROPERTIES COMPILE_OPTIONS -O0 # It runs once.
                                                        SKIP_PRECOMPILE_HEADERS ON)

add_subdirectory(redis)
add_subdirectory(remote)
