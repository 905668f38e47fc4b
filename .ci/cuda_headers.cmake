# Lets Debian's Kokkos, which is built for OpenMP alone, be compiled against as if it had CUDA. It ships the headers for
# that, and no library, so this serves a compile-only check.
# Usage: cmake -DKOKKOS=<its include folder> -DTO=<a folder to put first on the include path> -P cuda_headers.cmake
file(READ ${KOKKOS}/KokkosCore_config.h config)
file(WRITE ${TO}/KokkosCore_config.h "${config}\n#define KOKKOS_ENABLE_CUDA\n#define KOKKOS_ENABLE_CUDA_CONSTEXPR\n"
                                     "#define KOKKOS_ARCH_HOPPER\n#define KOKKOS_ARCH_HOPPER90\n")
file(WRITE ${TO}/KokkosCore_Config_SetupBackend.hpp "#pragma once\n#include <setup/Kokkos_Setup_Cuda.hpp>\n")
file(WRITE ${TO}/KokkosCore_Config_FwdBackend.hpp "#pragma once\n#include <fwd/Kokkos_Fwd_OPENMP.hpp>\n#include <fwd/Kokkos_Fwd_CUDA.hpp>\n")
file(WRITE ${TO}/KokkosCore_Config_DeclareBackend.hpp "#pragma once\n#include <decl/Kokkos_Declare_OPENMP.hpp>\n#include <decl/Kokkos_Declare_CUDA.hpp>\n")
file(WRITE ${TO}/desul/atomics/Config.hpp "#pragma once\n#define DESUL_ATOMICS_ENABLE_CUDA\n")
