// Molecular force kernels.
#pragma once

#include <adjoin/kernels/molecular/custom/custom_forces.hpp>
#include <adjoin/kernels/molecular/energy/dispersion.hpp>
#include <adjoin/kernels/molecular/energy/listed_pairs.hpp>
#include <adjoin/kernels/molecular/energy/pairs.hpp>
#include <adjoin/kernels/molecular/energy/recorded_pairs.hpp>
#include <adjoin/kernels/molecular/energy/terms.hpp>
#include <adjoin/kernels/molecular/field/force_field.hpp>
#include <adjoin/kernels/molecular/field/own_force.hpp>
#include <adjoin/kernels/molecular/field/recorded_forces.hpp>
#include <adjoin/kernels/molecular/field/ties.hpp>
