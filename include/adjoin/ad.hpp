// Derivatives of scalars, of launches and of whole programs.
#pragma once

#include <adjoin/ad/dual.hpp>
#include <adjoin/ad/forward.hpp>
#include <adjoin/ad/geometry.hpp>
#include <adjoin/ad/local_gradient.hpp>
#include <adjoin/ad/program.hpp>
#include <adjoin/ad/regions.hpp>
#include <adjoin/ad/reverse.hpp>
#include <adjoin/ad/rules.hpp>
#include <adjoin/ad/tape_path.hpp>
#include <adjoin/kernel.hpp>
