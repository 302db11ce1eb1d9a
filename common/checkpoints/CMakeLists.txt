find_library(zip_LIBRARY zip REQUIRED)
likeness_network_library(likeness_checkpoints
  DEPS likeness_images likeness_models likeness_ops nlohmann_json::nlohmann_json ${zip_LIBRARY})
