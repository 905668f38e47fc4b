// A hostile header included before the library's.
// clang-format off
#include "hostile.hpp"
#include <adjoin/kernels/molecular/energy/terms.hpp>
#include <adjoin/random.hpp>
#include "hostile_checks.hpp"
// clang-format on

TEST_CASE("earlier declarations change nothing") { check_every_layer(); }
