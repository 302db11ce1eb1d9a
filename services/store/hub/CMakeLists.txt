find_package(CURL REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

likeness_library(likeness_hub
  SOURCES cache.cc client.cc hub.cc settings.cc snapshot.cc
  DEPS likeness_models likeness_system CURL::libcurl nlohmann_json::nlohmann_json)
