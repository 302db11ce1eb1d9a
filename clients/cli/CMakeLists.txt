find_package(CLI11 CONFIG REQUIRED)
find_package(indicators CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
likeness_program(likeness
  SOURCES ${sources}
  DEPS likeness_build likeness_disk likeness_eeg likeness_models likeness_rpc CLI11::CLI11
       indicators::indicators nlohmann_json::nlohmann_json)
# It runs once, so optimising it would only slow the build.
set_source_files_properties(usage/parser.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
