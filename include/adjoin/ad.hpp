// Derivatives of scalars and of launches.
#pragma once

#include <adjoin/ad/dual.hpp>
#include <adjoin/ad/forward.hpp>
#include <adjoin/ad/geometry.hpp>
#include <adjoin/ad/local_gradient.hpp>
#include <adjoin/ad/reverse.hpp>
#include <adjoin/ad/rules.hpp>
#include <adjoin/kernel.hpp>
