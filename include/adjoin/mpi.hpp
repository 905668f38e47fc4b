// Differentiable communication between the ranks of an MPI job.
#pragma once

#include <adjoin/ad.hpp>
#include <adjoin/kernels/distributed/all_reduce.hpp>
#include <adjoin/kernels/distributed/row_exchange.hpp>
