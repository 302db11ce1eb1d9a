likeness_library(likeness_formats
  SOURCES export.cc import.cc
  DEPS likeness_api likeness_data)
