// Fits of force fields to reference forces and energies. It launches no kernel of yours.
#pragma once

#include <adjoin/fit/fit.hpp>
#include <adjoin/io.hpp>
