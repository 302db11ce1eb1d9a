likeness_program(likeness-local
  SOURCES main.cc
  DEPS likeness_decoding likeness_embedding likeness_faces likeness_statistics likeness_store
       likeness_studies)
