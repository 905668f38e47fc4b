// A derivative inside a plugin.
#include "slope.hpp"

extern "C" double slope_of_cube(double at) { return slope_of_power<3>(at); }
