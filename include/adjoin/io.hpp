// Readers of molecular files.
#pragma once

#include <adjoin/io/openmm.hpp>
#include <adjoin/io/rows.hpp>
