likeness_library(likeness_errors
  SOURCES errors/status.cc errors/wording.cc
  DEPS absl::status absl::statusor absl::strings absl::str_format absl::cord utf8_range::utf8_validity)

likeness_library(likeness_compute
  SOURCES compute/context.cc compute/machine.cc compute/thread_pool.cc
  DEPS likeness_errors)

likeness_library(likeness_data
  SOURCES data/array.cc data/chunks.cc data/digest.cc data/kinds.cc data/natural_order.cc
          data/square_rdm.cc data/table.cc
  DEPS likeness_compute likeness_protos OpenSSL::Crypto)

set(build_digest ${CMAKE_CURRENT_BINARY_DIR}/build_digest.cc)
add_custom_target(likeness_build_digest BYPRODUCTS ${build_digest} VERBATIM
                  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${build_digest}
                          -DVERSION=${PROJECT_VERSION} -P ${PROJECT_SOURCE_DIR}/cmake/build_digest.cmake)
likeness_library(likeness_build SOURCES ${build_digest})

likeness_library(likeness_api
  SOURCES api/commands.cc api/descriptor_set.cc api/wire_status.cc
  DEPS likeness_errors likeness_protos)
set_source_files_properties(api/descriptor_set.cc PROPERTIES
                            COMPILE_OPTIONS --embed-dir=${PROJECT_BINARY_DIR}/protos
                            OBJECT_DEPENDS ${PROJECT_BINARY_DIR}/protos/likeness.binpb)

likeness_library(likeness_rpc
  SOURCES rpc/endpoint.cc rpc/status.cc
  DEPS likeness_api likeness_data gRPC::grpc++)

likeness_library(likeness_rpc_server
  SOURCES rpc/server.cc
  DEPS likeness_rpc gRPC::grpc++_reflection)

likeness_library(likeness_jobs
  SOURCES jobs/cache.cc jobs/queue.cc jobs/worker.cc
  DEPS likeness_api likeness_compute)
