// Sparse Jacobians and Hessians, against closed forms and against the dense ones.
#include <adjoin/solvers.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::check_close;
using test::queue;
using test::reals_of;
using Reals = std::vector<double>;

template <class Real>
Reals dense_of(const SparseMatrix<Real>& matrix) {
  Reals dense(matrix.rows() * matrix.columns());
  const auto starts = to_host(queue(), matrix.row_starts());
  const auto columns = to_host(queue(), matrix.column_indices());
  const Reals values = reals_of(matrix.values());
  for (Index row = 0; row < matrix.rows(); ++row) {
    for (Index at = starts[row]; at < starts[row + 1]; ++at) dense[row * matrix.columns() + columns[at]] = values[at];
  }
  return dense;
}

// y[i] = x[i - 1] x[i] + 3 x[i + 1], with zeros beyond the ends.
struct Chain {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x) const {
    const Index i = item.index();
    y.store(i, 0);
    if (i > 0) y.add(i, x[i - 1] * x[i]);
    if (i + 1 < x.size()) y.add(i, 3 * x[i + 1]);
  }
};

TEMPLATE_TEST_CASE("a tridiagonal Jacobian takes three colours, and its pattern is found where its entries are zero",
                   "", float, double) {
  constexpr Index count = 2000;
  auto x = zeros<TestType>(queue(), count);
  auto y = zeros<TestType>(queue(), count);
  int runs = 0;
  const auto program = [&](auto& q) {
    ++runs;
    launch(q, Chain{}, count, y, read_only(x));
  };
  SparsityPattern expected{.rows = count, .columns = count, .column_indices = {}};
  Reals values;
  for (Index i = 0; i < count; ++i) {
    for (Index j = i > 0 ? i - 1 : 1; j <= std::min(i + 1, count - 1); ++j) {
      expected.column_indices.push_back(j);
      values.push_back(static_cast<double>(j > i ? 3 : 2 * i - 1 - j));
    }
    expected.row_starts.push_back(std::ssize(values));
  }
  CHECK(jacobian_pattern(queue(), program, y, x) == expected);
  CHECK(std::exchange(runs, 0) < 60);

  copy(queue(), x, test::counting<TestType>(count));
  SparseMatrix<TestType> matrix(queue(), expected);
  sparse_jacobian(queue(), program, matrix, y, x);
  CHECK(matrix.color_count() == 3);
  CHECK(runs == 4);
  CHECK(reals_of(matrix.values()) == values);
  CHECK(reals_of(y) == Reals(count, 0));
}

using Pair = Vec<double, 2>;

struct Links {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x, auto ends) const {
    const auto [from, to] = ends[item.index()];
    y.add(item.index() % y.size(), adjoin::sin(x[from][0] * x[to][1]));
  }
};

struct Squares {
  ADJOIN_KERNEL void operator()(auto item, auto sum, auto y) const { sum.add(power<2>(y[item.index()])); }
};

TEST_CASE("sparse Jacobians and Hessians of random graphs are the dense ones") {
  for (unsigned seed = 0; seed < test::sized(6U, 4U); ++seed) {
    CAPTURE(seed);
    std::mt19937 engine(seed);
    const int nodes = 1 + static_cast<int>(seed * seed);
    std::vector<Vec<int, 2>> links(1 + 9 * seed);
    for (auto& link : links) link = {static_cast<int>(engine() % nodes), static_cast<int>(engine() % nodes)};
    const auto ends = to_device(queue(), links);
    auto x = zeros<Pair>(queue(), nodes);
    copy(queue(), detail::as_reals(x), test::random_reals(2 * static_cast<std::size_t>(nodes), seed));
    auto y = zeros<double>(queue(), 1 + seed);
    auto loss = zeros<double>(queue(), 1);
    const auto program = [&](auto& q) {
      launch(q, Links{}, ends.size(), y, read_only(x), ends);
      launch(q, Squares{}, y.size(), sum_into(loss), read_only(y));
    };
    check_close(dense_of(sparse_jacobian(queue(), program, y, x)), jacobian(queue(), program, y, x).values, 1e-13);
    check_close(dense_of(sparse_hessian(queue(), program, loss, x)), hessian(queue(), program, loss, x).values, 1e-12);
  }
}

TEST_CASE("a pattern that is malformed, of another size or short of an entry is refused") {
  const auto x = to_device<double>(queue(), {1, 2, 3});
  auto y = zeros<double>(queue(), 3);
  const auto fill = [&](const SparsityPattern& pattern) {
    SparseMatrix<double> matrix(queue(), pattern);
    sparse_jacobian(queue(), [&](auto& q) { launch(q, Chain{}, 3, y, x); }, matrix, y, x);
    return reals_of(matrix.values());
  };
  CHECK(fill({3, 3, {0, 2, 5, 7}, {0, 1, 0, 1, 2, 1, 2}}) == Reals{0, 3, 2, 1, 3, 3, 2});
  test::check_throws<DerivativeError>([&] { fill({3, 3, {0, 1, 3, 5}, {1, 0, 1, 1, 2}}); }, {"row 1", "pattern lacks"});
  test::check_throws<ShapeError>([&] { fill({3, 4, {0, 0, 0, 0}, {}}); }, {"the input"});
  test::check_throws<ShapeError>([&] { fill({2, 3, {0, 0, 0}, {}}); }, {"the result"});
  test::check_throws<ArgumentError>([&] { fill({3, 3, {0, 1}, {0}}); }, {"one element more"});
  test::check_throws<ArgumentError>([&] { fill({3, 3, {0, 2, 1, 2}, {0, 1}}); }, {"never fall"});
  test::check_throws<ArgumentError>([&] { fill({3, 3, {0, 0, 2, 2}, {1, 1}}); }, {"row 1", "must rise"});
  test::check_throws<ArgumentError>([&] { fill({3, 3, {0, 0, 0, 1}, {3}}); }, {"row 2", "column 3"});
}

}  // namespace
}  // namespace adjoin
