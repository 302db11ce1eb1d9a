add_subdirectory(formats)
add_subdirectory(hub)

pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)

likeness_library(likeness_storage
  SOURCES disk/chunk_files.cc disk/database.cc disk/storage.cc
          catalog/catalog.cc catalog/collector.cc catalog/inputs.cc catalog/keyed_rows.cc
          catalog/model_list.cc catalog/names.cc catalog/quotas.cc catalog/sharing.cc
          catalog/slices.cc
  DEPS likeness_api likeness_build likeness_disk likeness_hub likeness_jobs PkgConfig::SQLITE)

add_subdirectory(access)
add_subdirectory(ledger)
add_subdirectory(scheduling)
add_subdirectory(upkeep)
add_subdirectory(workers)

likeness_library(likeness_store
  SOURCES job_service.cc service.cc program/program.cc
  DEPS likeness_access likeness_formats likeness_ledger likeness_redis likeness_upkeep
       likeness_worker_service)

likeness_program(likeness-store SOURCES main.cc DEPS likeness_store)
