likeness_library(likeness_statistics
  SOURCES service.cc
  DEPS likeness_api likeness_data)
