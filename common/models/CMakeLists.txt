likeness_library(likeness_models
  SOURCES aliases.cc families.cc file_choice.cc mapper_record.cc origin.cc records.cc
  DEPS likeness_api likeness_data nlohmann_json::nlohmann_json)
