// Read `FrameReader::add` first, and then `finish`, which judges the file as a whole.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <adjoin/fit/common/chemistry.hpp>
#include <adjoin/fit/common/units.hpp>
#include <adjoin/fit/data/frame_reader.hpp>
#include <adjoin/io/formats.hpp>
#include <algorithm>
#include <cmath>
#include <set>

namespace adjoin::fit::detail {
namespace {

using io::detail::lower_case;
using io::detail::printable;
using molecular::Box;
using molecular::System;
using Vectors = std::vector<Vec3<double>>;

bool is_in_standard_form(const Box& box) {
  return box.a[1] == 0 && box.a[2] == 0 && box.b[2] == 0 && box.a[0] >= 0 && box.b[1] >= 0 && box.c[2] >= 0;
}

// Turns the frame so that its first box vector lies along x, and its second in the xy plane.
void rotate(io::Frame& frame, Box& box) {
  const auto unit = [](const Vec3<double>& v) { return v / std::sqrt(norm2(v)); };
  const Vec3<double> x = unit(box.a);
  const Vec3<double> z = unit(cross(box.a, box.b));
  const auto turned = [&, y = cross(z, x)](const Vec3<double>& v) {
    return Vec3<double>{dot(v, x), dot(v, y), dot(v, z)};
  };
  if (!std::isfinite(norm2(z))) return;
  std::ranges::transform(frame.positions, frame.positions.begin(), turned);
  std::ranges::transform(frame.forces, frame.forces.begin(), turned);
  box = io::detail::reduced(
      {{dot(box.a, x), 0, 0}, {turned(box.b)[0], turned(box.b)[1], 0}, turned(dot(box.c, z) < 0 ? -box.c : box.c)});
}

std::string listed(const std::set<std::string>& names) { return fmt::format("{}", fmt::join(names, ", ")); }

class FrameReader {
 public:
  FrameReader(Context& context, Index molecule)
      : context_(&context),
        molecule_(&context.molecules[molecule]),
        system_(&molecule_->system),
        elements_(*system_),
        cutoffs_(molecular::detail::box_cutoffs(*system_)),
        links_(cutoffs_.empty() ? decltype(links_)() : links_of(*system_)),
        info_{.molecule = molecule, .number = -1} {
    std::vector<bool> is_site(system_->atom_count());
    for (const molecular::VirtualSite& site : system_->virtual_sites) is_site[site.atom] = true;
    for (int atom = 0; atom < system_->atom_count(); ++atom) {
      if (!is_site[atom]) real_atoms_.push_back(atom);
    }
  }

  void add(io::Frame frame, const std::function<bool(Index)>& keeps) {
    context_->poll();
    info_ = {.molecule = info_.molecule, .number = info_.number + 1, .line = frame.line};
    if (std::ranges::count(molecule_->skipped_frames, info_.number) > 0) {
      info_.role = Role::left_out;
      return read_.all.push_back(info_);
    }
    has_unused_lattice_ = has_unused_lattice_ || (frame.box && cutoffs_.empty());
    if (std::ssize(frame.positions) != system_->atom_count() && frame.positions.size() == 1 &&
        lower_case(frame.value_of("config_type").value_or("isolated")).starts_with("isolated")) {
      ++isolated_;
      return;
    }
    add_rows_of_sites(frame);
    check_species(frame);
    read_results(frame);
    const Box box = cutoffs_.empty() ? system_->box : make_whole(frame);
    measure_bonds(frame.positions);
    if (keeps(std::ssize(read_.all)) && info_.role != Role::left_out)
      read_.own.push_back({std::ssize(read_.all), std::move(frame.positions), std::move(frame.forces), box});
    read_.all.push_back(info_);
  }

  ReadFrames finish() {
    const std::string place = place_of(*molecule_);
    for (const Index skipped : molecule_->skipped_frames) {
      if (skipped < 0 || skipped > info_.number)
        throw io::FileError(
            fmt::format("{}: there are frames 0 to {}, and no frame {} to leave out", place, info_.number, skipped));
    }
    if (read_.all.empty()) throw io::FileError(fmt::format("{}: there is no frame of {}", place, molecule_->name));
    if (isolated_ > 0)
      context_->note(fmt::format("{}: frames of an isolated atom are passed over: {}", place, isolated_));
    if (has_rotated_)
      context_->note(place + ": frames are rotated, with their forces, to bring the lattice into OpenMM's form");
    if (has_weights_) context_->note(place + ": the frames' own weights are used");
    judge_keys();
    judge_bonds();
    if (!box_error_.empty()) throw io::FileError(box_error_);
    return std::move(read_);
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw io::FileError(place_of(*molecule_, info_) + ": " + cause);
  }

  // A quantum-chemical program knows nothing of virtual sites.
  void add_rows_of_sites(io::Frame& frame) const {
    const Index count = std::ssize(frame.positions);
    if (count != system_->atom_count() && count != std::ssize(real_atoms_)) {
      fail(fmt::format(
          "the frame has {} atoms, and {} has {}{}", count, molecule_->name, system_->atom_count(),
          system_->virtual_sites.empty() ? "" : fmt::format(", or {} without its virtual sites", real_atoms_.size())));
    }
    const auto spread = [&]<class Row>(std::vector<Row>& rows) {
      if (!rows.empty() && std::ssize(rows) != count) fail("the frame's columns differ in length");
      if (rows.empty() || count == system_->atom_count()) return;
      std::vector<Row> all(system_->atom_count());
      for (Index k = 0; k < count; ++k) all[real_atoms_[k]] = rows[k];
      rows = std::move(all);
    };
    spread(frame.positions);
    spread(frame.forces);
    spread(frame.species);
  }

  // A program that does not know the elements writes the same for every atom.
  void check_species(const io::Frame& frame) {
    if (frame.species == checked_species_ || has_refused_species_ || frame.species.empty()) return;
    checked_species_ = frame.species;
    if (std::ranges::all_of(real_atoms_,
                            [&](int atom) { return frame.species[atom] == frame.species[real_atoms_[0]]; }))
      return;
    for (const int atom : real_atoms_) {
      if (!elements_.contradicts(atom, frame.species[atom])) continue;
      has_refused_species_ = true;
      return context_->refuse(
          fmt::format("{}: in frame {}, atom {} is {}, and {} has the element {} there, by its mass of {:.4g}; the "
                      "frame is of another molecule, or its atoms are in another order",
                      place_of(*molecule_, info_), info_.number, atom, printable(frame.species[atom]), molecule_->name,
                      elements_.name_of(atom), system_->masses[atom]));
    }
  }

  void read_results(io::Frame& frame) {
    for (const molecular::VirtualSite& site : system_->virtual_sites) {
      if (!frame.forces.empty()) frame.forces[site.atom] = {};
    }
    for (const Vec3<double>& force : frame.forces) info_.force_squares += norm2(force);
    info_.components = frame.forces.empty() ? 0 : 3 * static_cast<double>(real_atoms_.size());
    info_.has_energy = frame.energy.has_value();
    info_.energy = frame.energy.value_or(0);
    if (!std::isfinite(info_.force_squares + power<2>(info_.energy)))
      fail("the frame's forces or energy are too large to square");
    note_candidates(frame);

    const std::string& key = context_->options.weight_key;
    auto text = frame.value_of(key.empty() ? "config_weight" : key);
    if (!text && key.empty()) text = frame.value_of("weight");
    const double weight = text ? io::detail::parse_real(*text).value_or(-1) : 1;
    if (weight < 0)
      fail(fmt::format("the frame's weight \"{}\" is not a number from 0 up", printable(text.value_or(""))));
    has_weights_ = has_weights_ || text.has_value();
    info_.weight = weight * molecule_->weight;
    if (info_.weight == 0) info_.role = Role::left_out;
  }

  // Collects the names that look like results, from frames in which none were found.
  void note_candidates(const io::Frame& frame) {
    const auto mentions = [](const std::string& name, const char* word) {
      return lower_case(name).find(word) != std::string::npos;
    };
    for (const std::string& name : frame.vector_columns) {
      if (frame.forces.empty() && (mentions(name, "forc") || mentions(name, "grad")))
        force_candidates_.insert(printable(name));
    }
    for (const auto& [name, value] : frame.keys) {
      if (!frame.energy && (mentions(name, "ener") || lower_case(name) == "e") && io::detail::parse_real(value))
        energy_candidates_.insert(printable(name));
    }
    if (frame.forces.empty() && !first_without_forces_) first_without_forces_ = info_;
    if (frame.forces.empty() && !frame.energy && !first_without_results_) first_without_results_ = info_;
  }

  void judge_keys() {
    const auto advice = [&](const std::set<std::string>& candidates, const char* option) {
      return candidates.empty() ? ""
                                : fmt::format("; {} can choose among {}", context_->option(option), listed(candidates));
    };
    const std::string on_forces = advice(force_candidates_, "forces_key");
    const std::string on_energies = advice(energy_candidates_, "energy_key");
    if (first_without_results_) {
      info_ = *first_without_results_;
      fail("the frame has no forces and no energy" +
           (on_forces.empty() && on_energies.empty()
                ? "; its Properties must have forces:R:3, or it must have the key energy"
                : on_forces + on_energies));
    }
    const std::string place = place_of(*molecule_);
    const io::FrameFormat& format = context_->options.format;
    const auto lacks = [&](const char* what, const std::string& key, const std::string& hint) {
      return fmt::format("{}: no frame has {} \"{}\"{}", place, what, printable(key), hint);
    };
    // With several molecules, a key may be meant for the others.
    const auto report = [&](const std::string& text) {
      context_->molecule_count() > 1 ? context_->warn(text) : throw io::FileError(text);
    };
    if (first_without_forces_ && !on_forces.empty())
      context_->refuse(fmt::format("{}: the frame has no forces by the name that is read{}",
                                   place_of(*molecule_, *first_without_forces_), on_forces));
    else if (!format.forces_key.empty() &&
             std::ranges::all_of(read_.all, [](const FrameInfo& frame) { return frame.components == 0; }))
      report(lacks("the column", format.forces_key, ""));
    if (!format.energy_key.empty() && std::ranges::none_of(read_.all, &FrameInfo::has_energy))
      report(lacks("the key", format.energy_key, on_energies));
    else if (!on_energies.empty() && context_->options.energy_weight > 0)
      context_->warn(fmt::format(
          "{}: frames have no energy by the name that is read, so only their forces are fitted{}", place, on_energies));
    if (!context_->options.weight_key.empty() && !has_weights_)
      report(lacks("the key", context_->options.weight_key, ""));
  }

  // A program that wraps each atom into the cell splits molecules across its faces. A box that is too small is refused
  // only later, since the cause may be the unit of length.
  Box make_whole(io::Frame& frame) {
    Box box = frame.box.value_or(system_->box);
    const auto is_anchored = [](const molecular::AnyForce& force) {
      return force.reach().moves == molecular::Reach::Moves::none;
    };
    if (!is_in_standard_form(box) && std::ranges::none_of(system_->forces, is_anchored)) {
      rotate(frame, box);
      has_rotated_ = true;
    }
    try {
      for (const double cutoff : cutoffs_) molecular::check_box(box, cutoff);
    } catch (const ArgumentError& error) {
      if (box_error_.empty()) box_error_ = place_of(*molecule_, info_) + ": " + error.what();
    }
    const molecular::detail::Images<double> images(box);
    for (const auto& [atom, to] : links_)
      frame.positions[atom] -= images.excess(frame.positions[atom] - frame.positions[to]);
    return box;
  }

  // Only chemical bonds count, and not the soft or long springs of restraints and coarse models.
  void measure_bonds(const Vectors& x) {
    if (!system_->bonds || info_.role == Role::left_out) return;
    std::vector<double> ratios;
    const auto& [atoms, terms, periodic] = *system_->bonds;
    for (Index bond = 0; bond < std::ssize(terms); ++bond) {
      const auto [i, j] = atoms[bond].components;
      const bool is_chemical = terms[bond].k >= 5e4 && terms[bond].length >= 0.05 && terms[bond].length <= 0.3;
      if (!is_chemical || (bond < std::ssize(periodic) && periodic[bond]) || elements_.name_of(i) == "M" ||
          elements_.name_of(j) == "M")
        continue;
      const double ratio = std::max(std::sqrt(norm2(x[i] - x[j])) / terms[bond].length, 1e-9);
      if (!std::isfinite(ratio)) return;
      if (ratios.empty() || std::abs(std::log(ratio)) > std::abs(std::log(info_.stretch.ratio)))
        info_.stretch = {bond, ratio};
      ratios.push_back(ratio);
    }
    if (ratios.empty()) return;
    const double scale = quantile_of(ratios);
    const auto is_near = [&](double ratio) { return std::abs(ratio / scale - 1) < 0.3; };
    scales_.push_back(4 * std::ranges::count_if(ratios, is_near) > 3 * std::ssize(ratios) ? scale : 1);
  }

  // What is wrong in most frames is wrong with the file. Single frames are judged later, with the other outliers.
  void judge_bonds() {
    const auto is_broken = [](const FrameInfo& frame) { return frame.stretch.is_broken(); };
    if (2 * std::ranges::count_if(read_.all, is_broken) <= std::ssize(scales_)) return;
    const double scale = quantile_of(scales_);
    const auto units = units_near(Quantity::length, 1 / (context_->options.format.lengths_per_nm * scale), 1.25);
    if (!units.empty() && Stretch{.ratio = scale}.is_broken()) {
      context_->refuse(fmt::format(
          "{}: the bonds are {:.3g} times as long as in {}, so the positions are probably in {}; {} {} converts them, "
          "and {} and {} the results",
          place_of(*molecule_), scale, molecule_->name, units[0], context_->option("length_unit"), units[0],
          context_->option("energy_unit"), context_->option("force_unit")));
    } else {
      const FrameInfo& first = *std::ranges::find_if(read_.all, is_broken);
      context_->refuse(fmt::format(
          "{}: in frame {}, {}. Most frames have such a bond, so their atoms are probably in another order than in "
          "{}{}",
          place_of(*molecule_, first), first.number, describe(*system_, first.stretch), molecule_->name,
          has_unused_lattice_ ? ", or are wrapped into their Lattice although that System is not periodic" : ""));
    }
    for (FrameInfo& frame : read_.all) frame.stretch = {};
  }

  Context* context_;
  const Molecule* molecule_;
  const System* system_;
  Elements elements_;
  std::vector<double> cutoffs_;  // Empty unless the System is periodic.
  std::vector<std::pair<int, int>> links_;
  std::vector<int> real_atoms_;

  FrameInfo info_;  // Of the frame in hand.
  ReadFrames read_;
  std::vector<double> scales_;  // For each frame, the ratio that nearly all its bonds have to their lengths, or else 1.
  std::vector<std::string> checked_species_;
  std::set<std::string> force_candidates_;
  std::set<std::string> energy_candidates_;
  std::optional<FrameInfo> first_without_forces_;
  std::optional<FrameInfo> first_without_results_;
  std::string box_error_;
  Index isolated_ = 0;
  bool has_refused_species_ = false;
  bool has_rotated_ = false;
  bool has_unused_lattice_ = false;
  bool has_weights_ = false;
};

}  // namespace

ReadFrames read_frames_of(Context& context, Index molecule, const std::function<bool(Index)>& keeps) {
  FrameReader reader(context, molecule);
  Molecule& source = context.molecules[molecule];
  const auto add = [&](io::Frame frame) { reader.add(std::move(frame), keeps); };
  if (!source.frames_path.empty()) io::read_frames_in(context.options.format, source.frames_path, add);
  for (io::Frame& frame : std::exchange(source.frames, {})) add(std::move(frame));
  return reader.finish();
}

double quantile_of(std::vector<double> values, double share) {
  const auto middle = values.begin() + static_cast<Index>(share * static_cast<double>(values.size()));
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace adjoin::fit::detail
