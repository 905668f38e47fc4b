// Small matrices for kernels, with their decompositions and the derivatives of those.
#pragma once

#include <adjoin/ad.hpp>
#include <adjoin/ad/scalars/decompositions.hpp>
#include <adjoin/core/mat.hpp>
