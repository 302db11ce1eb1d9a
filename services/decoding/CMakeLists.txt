likeness_folder_library(likeness_decoding
  DEPS likeness_api likeness_eeg likeness_fourier likeness_jobs likeness_numerics hwy::hwy_contrib)
likeness_program(likeness-decoding SOURCES main.cc DEPS likeness_decoding likeness_remote)
