likeness_library(likeness_hub
  SOURCES hub.cc
  DEPS likeness_data)
