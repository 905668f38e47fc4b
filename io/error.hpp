// The exception for files that cannot be used.
#pragma once

#include <adjoin/core/error.hpp>

namespace adjoin::io {

/// A file cannot be read, is malformed, or asks for something unsupported. The message starts with its path and line.
class FileError : public Error {
 public:
  using Error::Error;
};

namespace detail {

// A write failed because the disk is full or faulty, which is no mistake of the user's.
class DiskError : public FileError {
 public:
  using FileError::FileError;
};

}  // namespace detail
}  // namespace adjoin::io
