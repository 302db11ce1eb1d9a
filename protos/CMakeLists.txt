# Google's API files come from the environment. Its Python package renames one of them.
find_path(GOOGLEAPIS_DIR google/rpc/status.proto PATH_SUFFIXES lib/python3.12/site-packages REQUIRED)
set(out ${CMAKE_CURRENT_BINARY_DIR})
configure_file(${GOOGLEAPIS_DIR}/google/longrunning/operations_proto.proto
               ${out}/google/longrunning/operations.proto COPYONLY)
set(protoc protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR} -I${out} -I${GOOGLEAPIS_DIR})

file(GLOB ours CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} likeness/v1/*.proto)
set(google api/annotations api/client api/field_behavior api/http api/launch_stage
           longrunning/operations rpc/error_details rpc/status)
list(TRANSFORM google REPLACE "(.+)" "google/\\1.proto")

# Those files alone, for anyone who compiles ours.
foreach(proto ${google})
  set(source ${GOOGLEAPIS_DIR}/${proto})
  if(NOT EXISTS ${source})
    set(source ${out}/${proto})
  endif()
  configure_file(${source} ${out}/imports/${proto} COPYONLY)
endforeach()

foreach(proto ${ours} ${google})
  string(REPLACE ".proto" ".pb" stem ${out}/${proto})
  add_custom_command(OUTPUT ${stem}.cc ${stem}.h DEPFILE ${stem}.d VERBATIM
                     COMMAND ${protoc} --cpp_out=${out} --dependency_out=${stem}.d ${proto})
  list(APPEND sources ${stem}.cc)
endforeach()

# The descriptors with their comments: the CLI's help, and what buf and the Python tests read.
list(TRANSFORM ours PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE our_paths)
add_custom_command(OUTPUT ${out}/likeness.binpb DEPENDS ${our_paths} VERBATIM
                   COMMAND ${protoc} --descriptor_set_out=${out}/likeness.binpb --include_imports
                           --include_source_info ${ours} google/rpc/error_details.proto)
add_custom_target(likeness_proto_sources DEPENDS ${sources} ${out}/likeness.binpb)
add_dependencies(generated likeness_proto_sources)

# Messages are looked up by name, so the linker must keep those that no code mentions.
add_library(likeness_proto_objects STATIC ${sources})
add_dependencies(likeness_proto_objects likeness_proto_sources)
target_include_directories(likeness_proto_objects SYSTEM PUBLIC ${out})
target_precompile_headers(likeness_proto_objects REUSE_FROM likeness_precompiled)
target_link_libraries(likeness_proto_objects PUBLIC protobuf::libprotobuf)
add_library(likeness_protos INTERFACE)
target_link_libraries(likeness_protos INTERFACE $<LINK_LIBRARY:WHOLE_ARCHIVE,likeness_proto_objects>)
