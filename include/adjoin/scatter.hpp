// Scatter and gather, their plans and their derivatives.
#pragma once

#include <adjoin/ad.hpp>
#include <adjoin/kernels/scatter/operations.hpp>
