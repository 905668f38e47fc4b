set(adjoin_BACKEND ${ADJOIN_BACKEND})
include(${PROJECT_SOURCE_DIR}/cmake/adjoinFft.cmake)
if(NOT TARGET adjoin_fft)
  message(FATAL_ERROR "The molecular kernels need ${adjoin_fft_missing}. Install it, or set -DADJOIN_BUILD_MOLECULAR=OFF.")
endif()

# The slowest to compile come first.
set(per_scalar)
foreach(part IN ITEMS field/solvent field/nonbonded formulas/calculation)
  list(APPEND per_scalar ${part}_single.cpp ${part}_double.cpp ${part}_twice_dual.cpp)
endforeach()
adjoin_library(molecular field/bonded.cpp dynamics/stepper.cpp ${per_scalar} field/mesh.cpp field/sites.cpp field/evaluation.cpp field/offsets.cpp
               batch/pool_kernels.cpp batch/frame_meshes.cpp batch/frame_field.cpp
               custom/long_range.cpp neighbors/neighbor_list.cpp ${PROJECT_SOURCE_DIR}/backends/algorithms/${adjoin_machine}_fft.cpp)
target_link_libraries(adjoin_molecular PUBLIC adjoin::adjoin PRIVATE adjoin_fft)
adjoin_detail_set_language(adjoin_molecular)
if(ADJOIN_BACKEND_OPENMP)
  # These kernels are inlined and vectorised as they are written, and -O3 only takes longer.
  target_compile_options(adjoin_molecular PRIVATE $<$<CONFIG:Release>:-O2> ${adjoin_host_vector_flag})
endif()
adjoin_host_sources(molecular molecular system/box.cpp system/system.cpp system/system_checks.cpp system/parameters.cpp
                    energy/tail.cpp neighbors/neighbor_checks.cpp field/model.cpp field/force_field.cpp field/ewald_formulas.cpp field/long_range_slope.cpp
                    formulas/graph.cpp formulas/differentiate.cpp formulas/parser.cpp formulas/stages.cpp formulas/plan.cpp
                    formulas/assemble.cpp custom/scope.cpp custom/tables.cpp custom/terms.cpp custom/nonbonded.cpp
                    custom/power_series.cpp custom/long_range_integral.cpp custom/quadrature.cpp custom/generalized_born.cpp
                    batch/batch.cpp batch/pool.cpp dynamics/schemes.cpp
                    dynamics/constraint_tables.cpp dynamics/barostat.cpp dynamics/simulation.cpp dynamics/ensemble.cpp)
