find_package(Eigen3 REQUIRED NO_MODULE)
find_package(NLopt 2.5 REQUIRED)

# Only this file launches a kernel, so a GPU's compiler sees neither Eigen nor fmt.
adjoin_library(fit data/batches.cpp)
adjoin_detail_set_language(adjoin_fit)
# Debian has two builds of NLopt, whose targets differ in name.
target_link_libraries(adjoin_fit PUBLIC adjoin::io PRIVATE ${NLOPT_LIBRARIES})
set(adjoin_nlopt_target ${NLOPT_LIBRARIES} PARENT_SCOPE)
adjoin_host_sources(fit fit search/objective.cpp parameters/sums.cpp fit.cpp verdict.cpp html_report.cpp common/chemistry.cpp
                    common/context.cpp common/fields.cpp common/molecule_list.cpp common/units.cpp data/checks.cpp
                    data/comparison.cpp data/frame_reader.cpp data/frames.cpp parameters/group_file.cpp parameters/groups.cpp
                    parameters/kinds.cpp parameters/parameter_map.cpp parameters/types.cpp search/loss.cpp
                    search/lbfgs.cpp search/minimize.cpp minimize_energy.cpp search/preconditioner.cpp)
target_link_libraries(adjoin_fit_host PRIVATE Eigen3::Eigen ${NLOPT_LIBRARIES})
# Every rank runs the optimiser itself, and all must take the same steps. These keep Eigen's order of sums from
# depending on the alignment of an array or on the size of a processor's caches.
target_compile_definitions(adjoin_fit_host PRIVATE EIGEN_DONT_VECTORIZE EIGEN_NO_CPUID)
