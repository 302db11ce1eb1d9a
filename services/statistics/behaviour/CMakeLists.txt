# kernels.cc is in likeness_statistics_kernels.
likeness_glob_library(likeness_behaviour likeness_precompiled
  EXCEPT kernels.cc
  DEPS likeness_statistics_shared)
