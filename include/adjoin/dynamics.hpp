// Molecular dynamics that a program can differentiate.
#pragma once

#include <adjoin/kernels/molecular/dynamics/ensemble.hpp>
#include <adjoin/kernels/molecular/dynamics/integrator.hpp>
#include <adjoin/kernels/molecular/dynamics/simulation.hpp>
#include <adjoin/kernels/random/distributions.hpp>
