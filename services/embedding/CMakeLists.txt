likeness_library(likeness_embedding
  SOURCES service.cc
  DEPS likeness_api likeness_data)
