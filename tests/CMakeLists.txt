likeness_library(likeness_test_support
  SOURCES support/test_context.cc
  DEPS likeness_data GTest::gmock)

add_subdirectory(common)
add_subdirectory(services/store)
add_subdirectory(services/store/formats)
add_subdirectory(services/statistics)
add_subdirectory(services/decoding)
add_subdirectory(services/embedding)
add_subdirectory(services/faces)
add_subdirectory(services/studies)
add_subdirectory(fuzz)
add_subdirectory(benchmarks EXCLUDE_FROM_ALL)
