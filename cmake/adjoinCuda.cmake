# CMake 3.25's FindCUDAToolkit fails unless it can mark nvToolsExt as deprecated, and the CUDA versions that Adjoin
# supports no longer have that library. An empty target takes the mark.
if(CMAKE_VERSION VERSION_LESS 3.26 AND NOT TARGET CUDA::nvToolsExt)
  add_library(CUDA::nvToolsExt INTERFACE IMPORTED GLOBAL)
endif()
