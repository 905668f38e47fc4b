// A derivative inside a plugin.
#include "slope.hpp"

extern "C" double slope_of_cube(double at) { return slope_of(Power<3>{}, at); }
