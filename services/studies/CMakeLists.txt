likeness_library(likeness_studies
  SOURCES service.cc
  DEPS likeness_api likeness_data)
