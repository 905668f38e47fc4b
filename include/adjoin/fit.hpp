// Fits of force fields to reference forces and energies, and the minimiser. It launches no kernel of yours.
#pragma once

#include <adjoin/fit/fit.hpp>
#include <adjoin/fit/minimize_energy.hpp>
#include <adjoin/io.hpp>
