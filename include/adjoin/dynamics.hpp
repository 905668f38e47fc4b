// Molecular dynamics that a program can differentiate.
#pragma once

#include <adjoin/kernels/dynamics/integrator.hpp>
