set(kernels ../simd/loadings.cc ../simd/ranked_part.cc)
likeness_kernels(${kernels})

likeness_glob_library(likeness_operations likeness_precompiled DEPS likeness_statistics_shared)
target_sources(likeness_operations
  PRIVATE ${kernels}
          ../distances/attribute_distances.cc ../distances/condition_distances.cc
          ../distances/leading_eigenvectors.cc ../distances/mixture.cc ../distances/noise.cc
          ../distances/part_products.cc ../distances/principal_components.cc)
