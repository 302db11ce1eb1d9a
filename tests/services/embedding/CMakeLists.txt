likeness_test(embedding_test SOURCES kernels_test.cc DEPS likeness_networks)
