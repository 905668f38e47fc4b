// What the kernel language costs: three kernels against the same in plain CUDA, HIP or OpenMP, and an empty launch.
#include "../examples/histogram.hpp"
#include "../examples/transpose.hpp"
#include "plain.hpp"

namespace bench {
namespace {

using namespace adjoin;

struct Triad {
  ADJOIN_KERNEL void operator()(auto item, auto a, auto b, auto c, double s) const {
    a.store(item.index(), b[item.index()] + s * c[item.index()]);
  }
};

struct PlainTriad {
  double* a;
  const double* b;
  const double* c;
  double s;

  ADJOIN_INLINE void operator()(int i) const { a[i] = b[i] + s * c[i]; }
};

constexpr int bins = 256;

#if !ADJOIN_BACKEND_OPENMP

constexpr int values_per_group = Histogram::values_per_group;

__global__ void transpose_kernel(float* to, const float* from, int rows, int columns) {
  __shared__ float tile[32][33];
  const int top = blockIdx.y * 32, left = blockIdx.x * 32, x = threadIdx.x, y = threadIdx.y;
  for (int k = 0; k < 32; k += 8) {
    if (top + y + k < rows && left + x < columns) tile[y + k][x] = from[(top + y + k) * columns + left + x];
  }
  __syncthreads();
  for (int k = 0; k < 32; k += 8) {
    if (top + x < rows && left + y + k < columns) to[(left + y + k) * rows + top + x] = tile[x][y + k];
  }
}

void plain_transpose(Queue& queue, float* to, const float* from, int rows, int columns) {
  transpose_kernel<<<dim3((columns + 31) / 32, (rows + 31) / 32), dim3(32, 8), 0, stream_of(queue)>>>(to, from, rows,
                                                                                                      columns);
}

__global__ void histogram_kernel(unsigned* counts, const int* values, int count) {
  __shared__ unsigned own[bins];
  for (int bin = threadIdx.x; bin < bins; bin += 256) own[bin] = 0;
  __syncthreads();
  const int end = ::min(count, static_cast<int>(blockIdx.x + 1) * values_per_group);
  for (int k = blockIdx.x * values_per_group + threadIdx.x; k < end; k += 256) atomicAdd(&own[values[k]], 1);
  __syncthreads();
  for (int bin = threadIdx.x; bin < bins; bin += 256) atomicAdd(&counts[bin], own[bin]);
}

void plain_histogram(Queue& queue, unsigned* counts, const int* values, int count) {
  std::ignore = BENCH_GPU(MemsetAsync)(counts, 0, bins * sizeof(unsigned), stream_of(queue));
  histogram_kernel<<<(count + values_per_group - 1) / values_per_group, 256, 0, stream_of(queue)>>>(counts, values,
                                                                                                    count);
}

#else

void plain_transpose(Queue& /*queue*/, float* to, const float* from, int rows, int columns) {
#pragma omp parallel for collapse(2) schedule(static)
  for (int top = 0; top < rows; top += 32) {
    for (int left = 0; left < columns; left += 32) {
      float tile[32][33];
      const int height = std::min(32, rows - top);
      const int width = std::min(32, columns - left);
      for (int i = 0; i < height; ++i) {
        for (int j = 0; j < width; ++j) tile[i][j] = from[(top + i) * columns + left + j];
      }
      for (int j = 0; j < width; ++j) {
        for (int i = 0; i < height; ++i) to[(left + j) * rows + top + i] = tile[i][j];
      }
    }
  }
}

void plain_histogram(Queue& /*queue*/, unsigned* counts, const int* values, int count) {
  std::fill_n(counts, bins, 0);
#pragma omp parallel for schedule(static) reduction(+ : counts[ : bins])
  for (int k = 0; k < count; ++k) ++counts[values[k]];
}

#endif

struct Empty {
  ADJOIN_KERNEL void operator()(auto /*item*/) const {}
};

#if ADJOIN_USE_KOKKOS
struct EmptyForKokkos {
  template <class Member>
  KOKKOS_FUNCTION void operator()(const Member& /*member*/) const {}
};

void time_empty_launch(Queue& queue) {
  const int workers = on_gpu ? 1 : queue.info().compute_units;
  const std::string label = "empty";
  report("empty launch", "adjoin", median_ms(queue, [&] { launch(queue, Empty{}, 256 * workers); }));
  report("empty launch", "Kokkos", median_ms(queue, [&] {
#if ADJOIN_BACKEND_OPENMP
           Kokkos::parallel_for(label, Kokkos::RangePolicy<ExecutionSpace>(execution_space(queue), 0, workers),
                                EmptyForKokkos{});
#else
    Kokkos::parallel_for(label, Kokkos::TeamPolicy<ExecutionSpace>(execution_space(queue), workers, 256), EmptyForKokkos{});
#endif
         }));
}
#endif

void time_replay(Queue& queue) {
  constexpr int count = 256;
  const auto b = random_array<double>(queue, count, 1, 0, 1);
  auto a = zeros<double>(queue, count);
  const auto steps = [&] {
    for (int step = 0; step < 20; ++step) launch(queue, Triad{}, count, a, b, a, 0.5);
  };
  const Replay replay(queue, steps);
  const std::vector<double> ms = medians_ms(queue, {[&] { replay.run(); }, steps});
  take(queue, a);
  replay.run();
  const std::vector<double> replayed = take(queue, a);
  steps();
  require_close("replay", replayed, take(queue, a), 0);
  report("replay of 20 tiny launches", "adjoin", ms[0]);
  report("replay of 20 tiny launches", "the launches", ms[1]);
}

void run(Queue& queue, const std::string& /*folder*/) {
  time_replay(queue);
  constexpr int count = 1 << 25;
  const auto b = random_array<double>(queue, count, 1, 0, 1);
  const auto c = random_array<double>(queue, count, 2, 0, 1);
  auto a = zeros<double>(queue, count);
  compare(
      queue, "triad", [&] { launch(queue, Triad{}, count, a, b, c, 3.0); },
      [&] { plain_for(queue, count, PlainTriad{a.data(), b.data(), c.data(), 3}); }, [&] { return take(queue, a); },
      1e-15);

  constexpr int rows = 8000;
  constexpr int columns = 8008;
  const auto from = random_array<float>(queue, Index{rows} * columns, 3, 0, 1);
  auto to = zeros<float>(queue, from.size());
  compare(
      queue, "transpose", [&] { transpose(queue, {to.data(), columns, rows}, {from.data(), rows, columns}); },
      [&] { plain_transpose(queue, to.data(), from.data(), rows, columns); }, [&] { return take(queue, to); }, 0);

  const auto values = random_array<int>(queue, Index{2} * count, 4, 0, bins);
  auto counts = zeros<unsigned>(queue, bins);
  compare(
      queue, "histogram", [&] { histogram(queue, counts, values); },
      [&] { plain_histogram(queue, counts.data(), values.data(), 2 * count); }, [&] { return take(queue, counts); }, 0);
#if ADJOIN_USE_KOKKOS
  time_empty_launch(queue);
#endif
}

const Suite suite("language", run);

}  // namespace
}  // namespace bench
