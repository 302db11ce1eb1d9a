file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
likeness_test(faces_test SOURCES ${sources} DEPS likeness_faces)
