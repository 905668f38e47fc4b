// Random numbers in kernels, random fills and dropout.
#pragma once

#include <adjoin/ad.hpp>
#include <adjoin/kernels/random/arrays.hpp>
