# The store reads PyTorch's files of latents, and has no LibTorch.
set(pickles archives.cc cursor.cc pickle.cc pickle_globals.cc pytorch.cc state_dict.cc)
likeness_library(likeness_pickles SOURCES ${pickles} DEPS likeness_data)

find_library(zip_LIBRARY zip REQUIRED)
likeness_network_library(likeness_checkpoints
  EXCEPT ${pickles}
  DEPS likeness_images likeness_models likeness_ops likeness_pickles
       nlohmann_json::nlohmann_json ${zip_LIBRARY})
