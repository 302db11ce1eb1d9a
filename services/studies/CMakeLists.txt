find_package(yaml-cpp CONFIG REQUIRED)
find_package(inja CONFIG REQUIRED)
find_package(PNG REQUIRED)

likeness_glob_library(likeness_studies likeness_precompiled
  DEPS likeness_api likeness_build likeness_eeg likeness_jobs likeness_models likeness_rdm_options
       yaml-cpp::yaml-cpp pantor::inja PNG::PNG)

likeness_program(likeness-studies SOURCES main.cc DEPS likeness_studies likeness_remote)
