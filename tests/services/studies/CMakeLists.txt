likeness_test(studies_test
  SOURCES report_test.cc
  DEPS likeness_studies)
