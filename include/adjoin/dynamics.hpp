// Molecular dynamics that a program can differentiate.
#pragma once

#include <adjoin/kernels/molecular/dynamics/integrator.hpp>
