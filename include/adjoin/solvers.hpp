// For implicit codes: sparse Jacobians and Hessians, and solves that enter a program by their equations.
#pragma once

#include <adjoin/ad.hpp>
#include <adjoin/ad/solvers/implicit.hpp>
#include <adjoin/ad/solvers/sparse.hpp>
