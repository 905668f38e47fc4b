// A hostile header included after the library's.
// clang-format off
#include <adjoin/kernels/molecular/energy/terms.hpp>
#include <adjoin/random.hpp>
#include "hostile.hpp"
#include "hostile_checks.hpp"
// clang-format on

TEST_CASE("later declarations change nothing") { check_every_layer(); }
