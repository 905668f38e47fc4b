set(adjoin_BACKEND ${ADJOIN_BACKEND})
include(${PROJECT_SOURCE_DIR}/cmake/adjoinFft.cmake)
if(NOT TARGET adjoin_fft)
  message(FATAL_ERROR "The molecular kernels need ${adjoin_fft_missing}. Install it, or set -DADJOIN_BUILD_MOLECULAR=OFF.")
endif()

# The slowest to compile come first.
adjoin_library(molecular field/solvent_single.cpp field/solvent_double.cpp field/nonbonded_single.cpp field/nonbonded_double.cpp
               field/bonded.cpp field/mesh.cpp field/sites.cpp field/evaluation.cpp neighbor_list.cpp
               ${PROJECT_SOURCE_DIR}/backends/${adjoin_machine}/fft.cpp)
target_link_libraries(adjoin_molecular PUBLIC adjoin::adjoin PRIVATE adjoin_fft)
adjoin_compile_kernels(adjoin_molecular)
if(ADJOIN_BACKEND_OPENMP)
  # These kernels are inlined and vectorised as they are written, and -O3 only takes longer.
  target_compile_options(adjoin_molecular PRIVATE $<$<CONFIG:Release>:-O2> ${adjoin_host_vector_flag})
endif()
adjoin_host_sources(molecular molecular box.cpp system.cpp system_checks.cpp parameters.cpp tail.cpp neighbor_checks.cpp
                    field/model.cpp force_field.cpp)
