# The compiled half of the Python package. pip builds it through pyproject.toml, and installs this folder's component.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

add_library(adjoin_python_kernels STATIC native/segments.cpp native/conversions.cpp)
target_link_libraries(adjoin_python_kernels PRIVATE adjoin::molecular)
adjoin_detail_set_language(adjoin_python_kernels)
adjoin_source_target(adjoin_python_kernels)
if(ADJOIN_BACKEND_OPENMP)
  target_compile_options(adjoin_python_kernels PRIVATE ${adjoin_host_vector_flag})
endif()

# nanobind would add -Os, and Kokkos's nvcc_wrapper warns of a second -O.
if(ADJOIN_BACKEND_CUDA)
  set(size_option NOMINSIZE)
endif()
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${size_option} native/module.cpp native/call.cpp native/model.cpp
                    native/bind_arrays.cpp native/bind_files.cpp native/bind_dynamics.cpp native/bind_fit.cpp)
target_link_libraries(_core PRIVATE fmt::fmt)
adjoin_link_from_host(_core adjoin_python_kernels adjoin::fit)
adjoin_source_target(_core)
set_target_properties(_core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
if(ADJOIN_BACKEND_HIP)
  target_compile_options(_core PRIVATE "SHELL:-x c++")
endif()

install(TARGETS _core adjoin_app LIBRARY DESTINATION . COMPONENT python RUNTIME DESTINATION bin COMPONENT python)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/data/ DESTINATION ${CMAKE_INSTALL_DATADIR}/adjoin COMPONENT python)
