// If Abseil's and protobuf's headers saw a sanitizer, their types would differ from the libraries'.
#include "absl/base/config.h"
#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER
