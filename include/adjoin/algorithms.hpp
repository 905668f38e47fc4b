// Device-wide reduce, scan and sort. They have a header of their own because the vendors' libraries are slow to
// compile.
#pragma once

#include <adjoin/ad/program/recorded_algorithms.hpp>
#include <adjoin/backends/algorithms/device_wide.hpp>
#include <adjoin/kernel.hpp>
