# Builds our code under LIKENESS_SANITIZER ("address" or "thread"), against libraries that are not.
set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1 -w -DNDEBUG -fsanitize=${LIKENESS_SANITIZER}")
set(likeness_first_header ${CMAKE_CURRENT_LIST_DIR}/unsanitized_libraries.h)
