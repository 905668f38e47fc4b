// Readers and writers of molecular files.
#pragma once

#include <adjoin/io/coordinates.hpp>
#include <adjoin/io/openmm.hpp>
#include <adjoin/io/snapshots.hpp>
#include <adjoin/io/system_writer.hpp>
#include <adjoin/io/trajectory.hpp>
