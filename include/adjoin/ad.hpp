// Derivatives of scalars, of launches and of whole programs.
#pragma once

#include <adjoin/ad/launch/forward.hpp>
#include <adjoin/ad/program/program.hpp>
#include <adjoin/ad/reverse.hpp>
#include <adjoin/ad/scalars/dual.hpp>
#include <adjoin/ad/scalars/geometry.hpp>
#include <adjoin/ad/scalars/local_gradient.hpp>
#include <adjoin/ad/scalars/regions.hpp>
#include <adjoin/ad/scalars/rules.hpp>
#include <adjoin/ad/scalars/spellings.hpp>
#include <adjoin/ad/tape_path.hpp>
#include <adjoin/kernel.hpp>
