// Nine kernels as people write them, with plain branches, loops and local arrays. They are never tuned or tidied, since
// the benchmark is of code that nobody wrote for Adjoin's sake.
#pragma once

#include <adjoin/ad.hpp>

// NOLINTBEGIN
namespace bench::ordinary {

using namespace adjoin;

// ---- (a) lattice Boltzmann, D3Q19, pull, structure of arrays, with bounce-back cells
#define D3Q19                                                                        \
  const int cx[19] = {0, 1, -1, 0, 0, 0, 0, 1, -1, 1, -1, 1, -1, 1, -1, 0, 0, 0, 0}; \
  const int cy[19] = {0, 0, 0, 1, -1, 0, 0, 1, -1, -1, 1, 0, 0, 0, 0, 1, -1, 1, -1}; \
  const int cz[19] = {0, 0, 0, 0, 0, 1, -1, 0, 0, 0, 0, 1, -1, -1, 1, 1, -1, -1, 1};

struct Lbm {
  int nx, ny, nz;
  float omega;
  ADJOIN_KERNEL void operator()(auto item, auto out, auto in, auto solid) const {
    using R = real_t<decltype(in)>;
    D3Q19
    const int c = item.index(), n = nx * ny * nz;
    const int x = c % nx, y = c / nx % ny, z = c / (nx * ny);
    R f[19];
    for (int q = 0; q < 19; ++q)
      f[q] = in[Index(q) * n + ((z - cz[q] + nz) % nz * ny + (y - cy[q] + ny) % ny) * nx + (x - cx[q] + nx) % nx];
    if (solid[c]) {
      for (int q = 0; q < 19; ++q) out.store(Index(q) * n + c, f[q == 0 ? 0 : q % 2 ? q + 1 : q - 1]);
      return;
    }
    R rho = 0, ux = 0, uy = 0, uz = 0;
    for (int q = 0; q < 19; ++q) {
      rho += f[q];
      ux += cx[q] * f[q];
      uy += cy[q] * f[q];
      uz += cz[q] * f[q];
    }
    ux /= rho, uy /= rho, uz /= rho;
    const R u2 = ux * ux + uy * uy + uz * uz;
    for (int q = 0; q < 19; ++q) {
      const float w = q == 0 ? 1.f / 3 : q < 7 ? 1.f / 18 : 1.f / 36;
      const R cu = cx[q] * ux + cy[q] * uy + cz[q] * uz;
      const R feq = w * rho * (1 + 3 * cu + 4.5f * cu * cu - 1.5f * u2);
      out.store(Index(q) * n + c, f[q] + omega * (feq - f[q]));
    }
  }
};

// ---- (b) neo-Hookean tetrahedra
template <class T>
struct Mat3 {
  T m[3][3];
};
template <class T>
ADJOIN_INLINE T det3(const Mat3<T>& a) {
  return a.m[0][0] * (a.m[1][1] * a.m[2][2] - a.m[1][2] * a.m[2][1]) -
         a.m[0][1] * (a.m[1][0] * a.m[2][2] - a.m[1][2] * a.m[2][0]) +
         a.m[0][2] * (a.m[1][0] * a.m[2][1] - a.m[1][1] * a.m[2][0]);
}
struct Fem {
  float mu, lambda;
  ADJOIN_KERNEL void operator()(auto item, auto energy, auto x, auto rest, auto tets) const {
    using R = real_t<decltype(x)>;
    const Index e = item.index();
    Mat3<R> ds, f;
    Mat3<float> dm, inverse;
    for (int j = 0; j < 3; ++j) {
      for (int i = 0; i < 3; ++i) {
        ds.m[i][j] = x[3 * tets[4 * e + j + 1] + i] - x[3 * tets[4 * e] + i];
        dm.m[i][j] = rest[3 * tets[4 * e + j + 1] + i] - rest[3 * tets[4 * e] + i];
      }
    }
    const float d = det3(dm);
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j < 3; ++j) {
        inverse.m[j][i] = (dm.m[(i + 1) % 3][(j + 1) % 3] * dm.m[(i + 2) % 3][(j + 2) % 3] -
                           dm.m[(i + 1) % 3][(j + 2) % 3] * dm.m[(i + 2) % 3][(j + 1) % 3]) /
                          d;
      }
    }
    R ic = 0;
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j < 3; ++j) {
        f.m[i][j] = 0;
        for (int k = 0; k < 3; ++k) f.m[i][j] += ds.m[i][k] * inverse.m[k][j];
        ic += f.m[i][j] * f.m[i][j];
      }
    }
    const R log_j = log(det3(f));
    energy.store(e, abs(d) / 6 * (mu / 2 * (ic - 3) - mu * log_j + lambda / 2 * log_j * log_j));
  }
};

// ---- (c) XSBench-like lookup: 5 channels; the material has 34 nuclides (fuel), or 4 to 27
ADJOIN_INLINE int lower_point(const auto& grid, int first, int count, float e) {
  int low = 0, high = count - 1;
  while (high - low > 1) {
    const int middle = (low + high) / 2;
    if (grid[first + middle] > e)
      high = middle;
    else
      low = middle;
  }
  return first + low;
}
struct Xs {
  int points;
  ADJOIN_KERNEL void operator()(auto item, auto macro, auto xs, auto grid, auto energy, auto count) const {
    using R = real_t<decltype(xs)>;
    const Index i = item.index();
    const float e = energy[i];
    R total[5] = {0, 0, 0, 0, 0};
    for (int nuclide = 0; nuclide < count[i]; ++nuclide) {
      const int p = lower_point(grid, nuclide * points, points, e);
      const float f = (grid[p + 1] - e) / (grid[p + 1] - grid[p]), density = 1.f / (1 + nuclide);
      for (int k = 0; k < 5; ++k) total[k] += density * (xs[5 * p + 5 + k] - f * (xs[5 * p + 5 + k] - xs[5 * p + k]));
    }
    for (int k = 0; k < 5; ++k) macro.store(5 * i + k, total[k]);
  }
};
// ---- (d) Bloch equation: spinor rotation and relaxation over a pulse; derivative in the pulse
struct Bloch {
  int steps;
  float dt;
  ADJOIN_KERNEL void operator()(auto item, auto m, auto b1, auto position) const {
    using R = real_t<decltype(b1)>;
    using C = Complex<R>;
    const Index i = item.index();
    const float e1 = exp(-dt / 50.f), e2 = exp(-dt / 10.f), bz = position[i];
    C mxy(0, 0);
    R mz = 1;
    for (int t = 0; t < steps; ++t) {
      const R bx = b1[2 * t], by = b1[2 * t + 1];
      const R b = sqrt(bx * bx + by * by + bz * bz);
      const R s = sin(-b * dt / 2) / b;
      const C alpha(cos(b * dt / 2), -bz * s), beta(by * s, -bx * s);
      const C next = 2 * mz * conj(alpha) * beta + conj(alpha) * conj(alpha) * mxy - beta * beta * conj(mxy);
      mz = (alpha * conj(alpha) - beta * conj(beta)).re * mz - 2 * (alpha * beta * conj(mxy)).re;
      mxy = next * e2;
      mz = mz * e1 + (1 - e1);
    }
    m.store(3 * i, mxy.re);
    m.store(3 * i + 1, mxy.im);
    m.store(3 * i + 2, mz);
  }
};

// ---- (e) Newton to convergence: Kepler's equation
struct Newton {
  ADJOIN_KERNEL void operator()(auto item, auto anomaly, auto p) const {
    const Index i = item.index();
    const auto mean = 3 * p[2 * i], eccentricity = p[2 * i + 1];
    auto e = mean;
    for (int iteration = 0; iteration < 50; ++iteration) {
      const auto step = (e - eccentricity * sin(e) - mean) / (1 - eccentricity * cos(e));
      e -= step;
      if (abs(step) < 1e-5f) break;
    }
    anomaly.store(i, e);
  }
};
// ---- (f) CSR product, derivative in x
struct Spmv {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x, auto values, auto columns, auto rows) const {
    const Index i = item.index();
    real_t<decltype(x)> sum = 0;
    for (int k = rows[i]; k < rows[i + 1]; ++k) sum += values[k] * x[columns[k]];
    y.store(i, sum);
  }
};
// ---- (g) MLP 4-16-4 with a softmax, derivative in the weights; and a softmax of run-time width
struct Mlp {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto w, auto x) const {
    using R = real_t<decltype(w)>;
    const Index i = item.index();
    R h[16], o[4];
    for (int j = 0; j < 16; ++j) {
      R a = w[64 + j];
      for (int k = 0; k < 4; ++k) a += w[4 * j + k] * x[4 * i + k];
      h[j] = tanh(a);
    }
    R total = 0;
    for (int j = 0; j < 4; ++j) {
      R a = 0;
      for (int k = 0; k < 16; ++k) a += w[80 + 16 * j + k] * h[k];
      o[j] = exp(a);
      total += o[j];
    }
    for (int j = 0; j < 4; ++j) y.store(4 * i + j, o[j] / total);
  }
};

struct Softmax {
  int width;
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x) const {
    using R = real_t<decltype(x)>;
    const Index i = item.index(), n = x.size() / width;
    R top = x[i];
    for (int k = 1; k < width; ++k) top = max(top, x[k * n + i]);
    R total = 0;
    for (int k = 0; k < width; ++k) total += exp(x[k * n + i] - top);
    for (int k = 0; k < width; ++k) y.store(k * n + i, exp(x[k * n + i] - top) / total);
  }
};

// ---- (h) soft spheres over a neighbour list
struct Spheres {
  ADJOIN_KERNEL void operator()(auto item, auto energy, auto x, auto counts, auto neighbors) const {
    const int i = item.index();
    const auto cx = x[4 * i], cy = x[4 * i + 1], cz = x[4 * i + 2];
    real_t<decltype(x)> sum = 0;
    for (int k = 0; k < counts[i]; ++k) {
      const int j = neighbors[k * counts.size() + i];
      const auto r2 = power<2>(cx - x[4 * j]) + power<2>(cy - x[4 * j + 1]) + power<2>(cz - x[4 * j + 2]);
      if (r2 < 1) sum += power<3>(1 - r2);
    }
    energy.store(i, sum);
  }
};

}  // namespace bench::ordinary
// NOLINTEND
