// The collective operations against a serial computation, on any number of ranks, and what happens when one fails.
#include <adjoin/ad.hpp>
#include <adjoin/mpi.hpp>

#include "../support.hpp"

namespace adjoin::mpi {
namespace {

using test::check_close;
using test::check_throws;
using test::random_reals;

const Communicator& world() {
  static const Communicator ranks;
  return ranks;
}

Queue& queue() {
  if (device_count() == 0) return test::queue();
  static Queue own = world().make_queue();
  return own;
}

bool is_last() { return world().rank() == world().size() - 1; }

constexpr Index rows = 11;
constexpr Index uses = 40;
constexpr Index width = 3;

// This rank's part of a count. Rank 1 gets nothing when it has two neighbours.
struct Share {
  explicit Share(Index total) {
    const auto start = [&](int rank) { return rank == 1 && world().size() > 2 ? 2 : rank; };
    first = total * start(world().rank()) / world().size();
    count = total * start(world().rank() + 1) / world().size() - first;
  }

  template <class T>
  std::vector<T> of(const std::vector<T>& all, Index each = width) const {
    return {all.begin() + first * each, all.begin() + (first + count) * each};
  }

  Index first;
  Index count;
};

// The spread array and all uses of it, which every rank knows in full.
struct Case {
  explicit Case(unsigned seed) : x(random_reals(rows * width, seed)), y(random_reals(uses * width, seed + 100)) {
    for (const double u : random_reals(uses, seed + 200, 0, rows)) indices.push_back(static_cast<Index>(u));
  }

  [[nodiscard]] std::vector<double> gathered(const std::vector<double>& from) const {
    std::vector<double> result(uses * width);
    for (Index k = 0; k < uses * width; ++k) result[k] = from[indices[k / width] * width + k % width];
    return result;
  }

  [[nodiscard]] std::vector<double> scattered(std::vector<double> into, const std::vector<double>& from) const {
    for (Index k = 0; k < uses * width; ++k) into[indices[k / width] * width + k % width] += from[k];
    return into;
  }

  std::vector<double> x;
  std::vector<double> y;
  std::vector<Index> indices;
};

std::vector<double> host(const Array<double, 2>& array) { return to_host(queue(), array); }

TEST_CASE("gather and scatter-add are the serial ones, and each is the other's adjoint") {
  const Share owned(rows);
  const Share used(uses);
  const auto spread = [](const Share& share, const std::vector<double>& all) {
    return to_device(queue(), share.of(all), share.count, width);
  };
  for (unsigned seed = 0; seed < 5; ++seed) {
    const Case values(seed);
    const Case shadows(seed + 10);
    const RowExchange exchange(queue(), world(), owned.count, used.of(values.indices, 1));
    CHECK(exchange.first_row() == owned.first);
    // Both leave the same values under either mode; `expected` is what the shadows must end as.
    const auto check = [&](const auto& differentiate, const Case& after, const Case& expected) {
      auto x = spread(owned, values.x);
      auto y = spread(used, values.y);
      auto d_x = spread(owned, shadows.x);
      auto d_y = spread(used, shadows.y);
      differentiate(x, y, Duplicated{x, d_x}, Duplicated{y, d_y});
      check_close(host(x), owned.of(after.x), 1e-14);
      check_close(host(y), used.of(after.y), 1e-14);
      check_close(host(d_x), owned.of(expected.x), 1e-14);
      check_close(host(d_y), used.of(expected.y), 1e-14);
    };
    // The program is x += scatter(y), and then y = gather(x).
    const auto run = [&](Case arrays) {
      arrays.x = values.scattered(arrays.x, arrays.y);
      arrays.y = values.gathered(arrays.x);
      return arrays;
    };
    const auto program_on = [&](Array<double, 2>& x, Array<double, 2>& y) {
      return [&](auto& q) {
        scatter_into(q, Sum{}, x, y, exchange);
        gather_into(q, y, x, exchange);
      };
    };
    // As a matrix it is symmetric, so its tangents and its adjoints are both the program run on the shadows.
    check([&](auto& x, auto& y, auto... both) { jvp(queue(), program_on(x, y), both...); }, run(values), run(shadows));
    check([&](auto& x, auto& y, auto... both) { vjp(queue(), program_on(x, y), both...); }, run(values), run(shadows));
  }
}

struct HalfSquares {
  static constexpr int tape_capacity = 8;

  ADJOIN_KERNEL void operator()(auto item, auto loss, auto y) const { loss.add(power<2>(y[item.index()]) / 2); }
};

TEST_CASE("the Hessian of the squares of gathered rows counts the uses of each row") {
  const Share owned(rows);
  const Share used(uses);
  const Case values(1);
  const RowExchange exchange(queue(), world(), owned.count, used.of(values.indices, 1));
  const auto x = to_device(queue(), owned.of(values.x, 1));
  const auto direction = to_device(queue(), owned.of(values.y, 1));
  auto y = zeros<double>(queue(), used.count);
  auto loss = zeros<double>(queue(), 1);
  Array<double> product(queue(), owned.count);
  const auto program = [&](auto& q) {
    gather_into(q, y, x, exchange);
    launch(q, HalfSquares{}, y.size(), sum_into(loss), read_only(y));
  };
  hvp(queue(), program, product, loss, x, direction);

  std::vector<double> expected(rows);
  for (const Index index : values.indices) expected[index] += values.y[index];
  check_close(to_host(queue(), product), owned.of(expected, 1), 1e-14);
}

// The shadow of the first three rows is made first, and moves when the owned rows make it grow.
TEST_CASE("owned and borrowed rows may lie in one array") {
  const Index next = (world().rank() + 1) % world().size();
  const RowExchange exchange(queue(), world(), 2, std::vector<Index>{2 * next + 1, 2 * next});
  auto all = zeros<double>(queue(), 4);
  auto x = zeros<double>(queue(), 3);
  auto d_x = to_device<double>(queue(), {2, 3, 5});
  auto y = zeros<double>(queue(), 2);
  auto d_y = zeros<double>(queue(), 2);
  const auto program = [&](auto& q) {
    copy(q, all.span().rows(0, 3), x);
    gather_into(q, all.span().rows(0, 2), all.span().rows(2, 2), exchange);
    copy(q, y, all.span().rows(0, 2));
  };
  jvp(queue(), program, Duplicated{x, d_x}, Duplicated{y, d_y});
  CHECK(to_host(queue(), d_y) == std::vector<double>{0, 5});
}

TEST_CASE("vectors of float travel as rows") {
  const auto rank = static_cast<float>(world().rank());
  const std::vector<Index> next{(world().rank() + 1) % world().size()};
  const RowExchange exchange(queue(), world(), 1, next);
  auto own = to_device<Vec3<float>>(queue(), {{rank, 1, 2}});
  Array<Vec3<float>> borrowed(queue(), 1);
  gather_into(queue(), borrowed, own, exchange);
  CHECK(to_host(queue(), borrowed)[0] == Vec3<float>{static_cast<float>(next[0]), 1, 2});
  all_reduce(queue(), own, world());
  const auto size = static_cast<float>(world().size());
  CHECK(to_host(queue(), own)[0] == Vec3<float>{size * (size - 1) / 2, size, 2 * size});
}

TEST_CASE("the derivatives of an all-reduce are all-reduced") {
  const double rank = world().rank();
  const double size = world().size();
  auto x = to_device<double>(queue(), {rank, 1});
  auto d_x = to_device<double>(queue(), {2, rank});
  const auto program = [&](auto& q) { all_reduce(q, x, world()); };
  vjp(queue(), program, Duplicated{x, d_x});
  CHECK(to_host(queue(), x) == std::vector{size * (size - 1) / 2, size});
  CHECK(to_host(queue(), d_x) == std::vector{2 * size, size * (size - 1) / 2});
  jvp(queue(), program, Duplicated{x, d_x});
  CHECK(to_host(queue(), d_x) == std::vector{2 * size * size, size * size * (size - 1) / 2});
}

// The last rank must throw its own error, and the others its message.
template <class Own>
void check_all_fail(const std::function<void()>& action, const std::string& message) {
  if (is_last())
    check_throws<Own>(action, {message});
  else
    check_throws<RankError>(action, {"rank " + std::to_string(world().size() - 1) + ": ", message});
}

TEST_CASE("an error on one rank reaches all, and the communicator stays usable") {
  std::vector<double> ones{1};
  check_all_fail<std::domain_error>(
      [&] {
        world().together([&] {
          world().together([&] {
            if (is_last()) throw std::domain_error("out of luck");
            world().sum(ones);
          });
        });
      },
      "out of luck");
  const std::vector<Index> bad{0, is_last() ? 2 * world().size() : 1};
  check_all_fail<IndexError>([&] { RowExchange(queue(), world(), 2, bad); },
                             "position 1 is " + std::to_string(2 * world().size()));
  const RowExchange exchange(queue(), world(), 2, std::vector<Index>{0, 1});
  auto owned = zeros<double>(queue(), 2);
  auto values = zeros<double>(queue(), is_last() ? 3 : 2);
  check_all_fail<ShapeError>([&] { gather_into(queue(), values, owned, exchange); }, "(3)");
  check_all_fail<ArgumentError>([&] { scatter_into(queue(), Sum{}, owned, is_last() ? owned : values, exchange); },
                                "overlap");
  world().sum(ones);
  CHECK(ones[0] == world().size());
}

TEST_CASE("ranks that disagree, or leave, are an error") {
  if (world().size() == 1) SKIP("it takes two ranks");
  auto values = zeros<double>(queue(), is_last() ? 3 : 2);
  std::vector<double> ones{1};
  check_throws<RankError>([&] { all_reduce(queue(), values, world()); }, {"2 numbers on one rank and 3 on another"});
  check_throws<RankError>([&] { is_last() ? world().sum(ones) : all_reduce(queue(), values, world()); },
                          {"called sum while another called all_reduce"});
  const Communicator brief;
  for (int again = 0; again < 2 && !is_last(); ++again) check_throws<RankError>([&] { brief.sum(ones); }, {"has left"});
}

}  // namespace
}  // namespace adjoin::mpi
