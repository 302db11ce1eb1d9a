find_package(CLI11 CONFIG REQUIRED)

likeness_program(likeness-local
  SOURCES main.cc settings.cc
  DEPS likeness_embedding likeness_statistics likeness_store likeness_studies absl::log_initialize
       CLI11::CLI11)
