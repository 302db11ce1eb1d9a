set(kernels behaviour/kernels.cc simd/gram.cc simd/permuted_products.cc simd/rank_counts.cc
            simd/root_sum.cc)
likeness_kernels(${kernels})

likeness_library(likeness_statistics_kernels
  SOURCES ${kernels} algebra/least_squares.cc
          comparison/kernel.cc comparison/pair_graph.cc comparison/pair_sample.cc
          comparison/partial.cc comparison/participant_pool.cc comparison/rdm.cc
          comparison/rdm_set.cc comparison/scorer.cc
          distances/feature_distances.cc distances/scaled_rows.cc
          inference/bootstrap.cc inference/correction.cc inference/evaluation.cc
          inference/permutation.cc inference/t_test.cc memory/kept_block.cc
  DEPS likeness_numerics hwy::hwy_contrib)
target_compile_options(likeness_statistics_kernels PRIVATE -ftree-vectorize)

likeness_library(likeness_statistics_shared
  SOURCES analyses/partialling.cc analyses/phrases.cc inference/distributions.cc
          joining/attributes.cc joining/leading_dimensions.cc joining/rdm_inputs.cc
          trials/condition.cc trials/trial_stimuli.cc trials/trials.cc
  DEPS likeness_statistics_kernels likeness_api likeness_names likeness_rdm_options
       absl::flat_hash_map)

set(families anova behaviour clusters fitting geometry neural operations recognition)
foreach(family ${families})
  add_subdirectory(${family})
endforeach()
list(TRANSFORM families PREPEND likeness_)

likeness_library(likeness_statistics
  SOURCES analyses/compare.cc analyses/comparison_result.cc
          analyses/evaluate.cc analyses/evaluation_tables.cc
          analyses/evaluation_text.cc analyses/layer_profile.cc analyses/stand_ins.cc service.cc
  DEPS ${families} likeness_jobs)

likeness_program(likeness-statistics SOURCES main.cc DEPS likeness_statistics likeness_remote)
