// The exceptions that the library throws.
#pragma once

#include <adjoin/core/scalar.hpp>
#include <stdexcept>
#include <string>

namespace adjoin {

/// The base of all of them.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument has a value that makes no sense.
class ArgumentError : public Error {
 public:
  using Error::Error;
};

/// Arrays that must agree in shape do not, or an extent is negative.
class ShapeError : public ArgumentError {
 public:
  using ArgumentError::ArgumentError;
};

/// An index lies outside its array.
class IndexError : public ArgumentError {
 public:
  using ArgumentError::ArgumentError;
};

/// A kernel broke a rule of the kernel language while it ran.
class KernelError : public Error {
 public:
  using Error::Error;
};

/// A derivative cannot be computed as it was asked for.
class DerivativeError : public Error {
 public:
  using Error::Error;
};

/// The device's driver reported a failure.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// More was asked for than there is.
class LimitError : public Error {
 public:
  LimitError(const std::string& message, Index requested, Index limit)
      : Error(message), requested_(requested), limit_(limit) {}

  [[nodiscard]] Index requested() const { return requested_; }
  [[nodiscard]] Index limit() const { return limit_; }

 private:
  Index requested_;
  Index limit_;
};

/// A launch has a range, a group size or an amount of local memory that cannot be run.
class LaunchError : public LimitError {
 public:
  using LimitError::LimitError;
};

/// Memory could not be allocated. Both figures count bytes.
class AllocationError : public LimitError {
 public:
  using LimitError::LimitError;
};

/// The device asked for does not exist. The limit is the number of devices.
class NoDeviceError : public LimitError {
 public:
  using LimitError::LimitError;
};

}  // namespace adjoin
