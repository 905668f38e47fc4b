// Deals the frames out to the ranks, and divides them into those that are fitted and those that test the fit.
#include <fmt/format.h>

#include <adjoin/fit/data/frame_reader.hpp>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace adjoin::fit::detail {
namespace {

// Ranks on different nodes may see a file at different stages of being written or copied.
void require_same_files(const Context& context, std::span<const ReadFrames> read) {
  const Index ranks = context.ranks.size;
  std::vector<Vec<double, 2>> seen(ranks * read.size());
  for (std::size_t molecule = 0; molecule < read.size(); ++molecule) {
    auto& [count, checksum] = seen[molecule * ranks + context.ranks.rank].components;
    count = static_cast<double>(read[molecule].all.size());
    for (const FrameInfo& frame : read[molecule].all) checksum += frame.force_squares + std::abs(frame.energy);
  }
  context.share(seen);
  for (Index k = 0; k < std::ssize(seen); ++k) {
    const Vec<double, 2> first = seen[k - k % ranks];
    if (seen[k] == first) continue;
    throw io::FileError(
        fmt::format("{}: the ranks see different files: rank 0 has read {} frames, and rank {} has read {} {}",
                    place_of(context.molecules[k / ranks]), first[0], k % ranks, seen[k][0],
                    seen[k][0] == first[0] ? "others" : "frames"));
  }
}

// Which of so many things are held out: at least one if any is asked for, and never all.
std::vector<bool> choose(const Options& options, Index count, std::uint64_t stream) {
  std::vector<Index> order(count);
  std::iota(order.rbegin(), order.rend(), 0);
  if (const auto seed = options.seed)
    std::ranges::sort(order, {}, [&](Index k) { return mixed(mixed(*seed, stream), k); });
  const Index wanted =
      std::max<Index>(std::llround(static_cast<double>(count) * options.holdout), options.holdout > 0 ? 1 : 0);
  std::vector<bool> chosen(count);
  for (Index k = 0; k < std::min(wanted, count - 1); ++k) chosen[order[k]] = true;
  return chosen;
}

void hold_out_molecules(Context& context, Frames& frames) {
  std::vector<Index> systems;
  for (const FrameInfo& frame : frames.all) {
    if (frame.role != Role::left_out) systems.push_back(context.first_with_name[frame.molecule]);
  }
  std::ranges::sort(systems);
  systems.erase(std::ranges::unique(systems).begin(), systems.end());
  if (systems.size() == 1 && context.options.holdout > 0)
    context.warn("there is only one System, so no molecule is held out");
  const std::vector<bool> chosen = choose(context.options, std::ssize(systems), 0);
  for (FrameInfo& frame : frames.all) {
    if (frame.role != Role::left_out &&
        chosen[std::ranges::lower_bound(systems, context.first_with_name[frame.molecule]) - systems.begin()])
      frame.role = Role::held_out;
  }
}

}  // namespace

Frames read_all_frames(Context& context) {
  const auto [rank, ranks] = std::pair{context.ranks.rank, context.ranks.size};
  const bool by_molecule = context.molecule_count() >= ranks;
  const std::size_t first_message = context.messages.size();
  std::vector<ReadFrames> read(context.molecules.size());
  context.run_local([&] {
    for (Index molecule = 0; molecule < context.molecule_count(); ++molecule) {
      const bool is_owner = molecule % ranks == rank;
      const std::size_t messages = context.messages.size();
      if (is_owner || !by_molecule)
        read[molecule] =
            read_frames_of(context, molecule, [&](Index k) { return by_molecule || (k + molecule) % ranks == rank; });
      if (!is_owner) context.messages.resize(messages);
    }
  });
  if (!by_molecule) require_same_files(context, read);
  context.share_messages(first_message);

  Frames frames;
  frames.starts.resize(read.size() + 1);
  for (Index molecule = rank; molecule < context.molecule_count(); molecule += ranks)
    frames.starts[molecule + 1] = std::ssize(read[molecule].all);
  context.share(frames.starts);
  std::partial_sum(frames.starts.begin(), frames.starts.end(), frames.starts.begin());
  frames.all.resize(frames.starts.back());
  for (Index molecule = 0; molecule < context.molecule_count(); ++molecule) {
    if (molecule % ranks == rank) std::ranges::copy(read[molecule].all, frames.of(molecule).begin());
    for (Sample& sample : read[molecule].own)
      frames.own.emplace_back(std::move(sample)).frame += frames.starts[molecule];
  }
  context.share(frames.all);
  return frames;
}

void hold_out(Context& context, Frames& frames) {
  if (context.options.holdout_by == HoldOut::molecules) hold_out_molecules(context, frames);
  bool has_data = false;
  for (Index molecule = 0; molecule < context.molecule_count(); ++molecule) {
    std::vector<FrameInfo*> used;
    for (FrameInfo& frame : frames.of(molecule)) {
      if (frame.role == Role::training) used.push_back(&frame);
    }
    const std::vector<bool> chosen = choose(context.options, std::ssize(used), molecule);
    int energies = context.molecules[molecule].energy_offset ? 1 : 0;
    for (std::size_t k = 0; k < used.size(); ++k) {
      if (context.options.holdout_by == HoldOut::frames && chosen[k])
        used[k]->role = Role::held_out;
      else if (used[k]->components > 0 || (context.options.energy_weight > 0 && used[k]->has_energy && ++energies > 1))
        has_data = true;
    }
  }
  if (!has_data) {
    throw io::FileError(fmt::format(
        "{}: nothing is left to fit: no training frame has forces, and no molecule has two energies that count",
        place_of(context.molecules[0])));
  }
}

std::string place_of(const Molecule& molecule) {
  return molecule.frames_path.empty() ? molecule.name : molecule.frames_path;
}

std::string place_of(const Molecule& molecule, const FrameInfo& frame) {
  return frame.line == 0 ? fmt::format("{}, frame {}", place_of(molecule), frame.number)
                         : fmt::format("{}:{}", place_of(molecule), frame.line);
}

std::string describe(const molecular::System& system, const Stretch& stretch) {
  if (!system.bonds) return "";
  const auto [i, j] = system.bonds->atoms[stretch.bond].components;
  const double length = system.bonds->terms[stretch.bond].length;
  return fmt::format("the bond of atoms {} and {} is {:.3g} nm long, where the System has {:.3g}", i, j,
                     stretch.ratio * length, length);
}

}  // namespace adjoin::fit::detail
