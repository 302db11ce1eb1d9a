likeness_library(likeness_models
  SOURCES aliases.cc families.cc file_choice.cc origin.cc records.cc
  DEPS likeness_data nlohmann_json::nlohmann_json)
