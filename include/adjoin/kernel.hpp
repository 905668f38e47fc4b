// The kernel language: queues, arrays, launches, atomics and math.
#pragma once

#include <adjoin/backends/algorithms/fill.hpp>
#include <adjoin/backends/array.hpp>
#include <adjoin/backends/fast_math.hpp>
#include <adjoin/backends/language/privatized.hpp>
#include <adjoin/backends/launch.hpp>
#include <adjoin/backends/math.hpp>
#include <adjoin/core/complex.hpp>
#include <adjoin/core/half.hpp>

#if ADJOIN_USE_KOKKOS
#include <adjoin/backends/kokkos/interop.hpp>
#endif
