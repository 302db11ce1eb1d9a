find_package(nlohmann_json CONFIG REQUIRED)
foreach(library onnxruntime pcre2-8 utf8proc)
  find_library(${library}_LIBRARY ${library} REQUIRED)
endforeach()

likeness_network_library(likeness_networks
  FOLDERS faces networks onnx tokenizer
  DEPS likeness_checkpoints ${onnxruntime_LIBRARY} ${pcre2-8_LIBRARY} ${utf8proc_LIBRARY})

likeness_network_library(likeness_embedding
  FOLDERS analyses serving stimuli training
  DEPS likeness_api likeness_build likeness_jobs likeness_names likeness_networks)
target_sources(likeness_embedding PRIVATE service.cc)

likeness_program(likeness-embedding SOURCES main.cc DEPS likeness_embedding likeness_remote)
