// The kernel language: queues, arrays, launches, atomics and math.
#pragma once

#include <adjoin/backends/algorithms/fill.hpp>
#include <adjoin/backends/language/launch.hpp>
#include <adjoin/backends/language/privatized.hpp>
#include <adjoin/backends/machine/complex_math.hpp>
#include <adjoin/backends/machine/fast_math.hpp>
#include <adjoin/backends/machine/math.hpp>
#include <adjoin/backends/runtime/array.hpp>
#include <adjoin/core/complex.hpp>
#include <adjoin/core/half.hpp>

#if ADJOIN_USE_KOKKOS
#include <adjoin/backends/runtime/kokkos/interop.hpp>
#endif
