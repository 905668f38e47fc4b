// The transform of real three-dimensional grids, by FFTW, cuFFT or hipFFT. It is compiled with the molecular kernels.
#pragma once

#include <adjoin/backends/runtime/array.hpp>
#include <memory>

namespace adjoin::detail {

// It owns `count` row-major grids and their spectra, which keep only the first `size[2] / 2 + 1` entries of a row.
// Neither direction is normalised, and `backward` spoils the spectra.
template <std::floating_point T>
class RealFft {
 public:
  // A reproducible transform does not depend on the number of threads.
  RealFft(Queue& queue, const Vec3<int>& size, int count, bool reproducible)
      : grids_(queue, Index{count} * size[0] * size[1] * size[2]),
        spectra_(queue, Index{count} * size[0] * size[1] * (size[2] / 2 + 1)) {
    plan(queue, size, count, reproducible);
  }

  [[nodiscard]] Span<T> grids() { return grids_; }
  [[nodiscard]] Span<Vec<T, 2>> spectra() { return spectra_; }

  void forward(Queue& queue);
  void backward(Queue& queue);

 private:
  void plan(Queue& queue, Vec3<int> size, int count, bool reproducible);

  Array<T> grids_;
  Array<Vec<T, 2>> spectra_;
  std::shared_ptr<void> forward_;
  std::shared_ptr<void> backward_;
};

}  // namespace adjoin::detail
