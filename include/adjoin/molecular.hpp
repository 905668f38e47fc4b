// Molecular force kernels.
#pragma once

#include <adjoin/kernels/molecular/dispersion.hpp>
#include <adjoin/kernels/molecular/force_field.hpp>
#include <adjoin/kernels/molecular/listed_pairs.hpp>
#include <adjoin/kernels/molecular/pairs.hpp>
#include <adjoin/kernels/molecular/recorded_forces.hpp>
#include <adjoin/kernels/molecular/recorded_pairs.hpp>
#include <adjoin/kernels/molecular/terms.hpp>
#include <adjoin/kernels/molecular/ties.hpp>
