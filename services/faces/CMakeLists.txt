find_library(z_LIBRARY z REQUIRED)
likeness_network_library(likeness_faces
  FOLDERS generator inversion flows mapper
  DEPS likeness_api likeness_checkpoints likeness_jobs likeness_names likeness_numerics
       likeness_rdm_options ${z_LIBRARY})
target_sources(likeness_faces PRIVATE service.cc)

likeness_program(likeness-faces SOURCES main.cc DEPS likeness_faces likeness_remote)
