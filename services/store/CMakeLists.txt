add_subdirectory(formats)
add_subdirectory(hub)

pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)

likeness_library(likeness_storage
  SOURCES disk/chunk_files.cc disk/database.cc disk/files.cc
          catalog/catalog.cc catalog/collector.cc catalog/inputs.cc catalog/names.cc catalog/slices.cc
          ledger/job_table.cc ledger/ledger.cc ledger/result_keys.cc ledger/running_job.cc
  DEPS likeness_build likeness_data likeness_hub likeness_jobs PkgConfig::SQLITE)

likeness_library(likeness_store
  SOURCES service.cc
  DEPS likeness_formats likeness_rpc_server likeness_storage)
