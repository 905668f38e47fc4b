// A whole molecular system. It launches no kernel of yours, so it is quick to compile and needs no GPU compiler.
#pragma once

#include <adjoin/kernels/molecular/batch/batch.hpp>
#include <adjoin/kernels/molecular/custom/custom_forces.hpp>
#include <adjoin/kernels/molecular/dynamics/ensemble.hpp>
#include <adjoin/kernels/molecular/dynamics/simulation.hpp>
#include <adjoin/kernels/molecular/field/force_field.hpp>
