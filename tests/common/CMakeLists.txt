likeness_test(common_test
  SOURCES compute_test.cc data_test.cc disk_test.cc jobs_test.cc models_test.cc wire_status_test.cc
  DEPS likeness_disk likeness_jobs likeness_models)

add_subdirectory(queue)
add_subdirectory(remote)
