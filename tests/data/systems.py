"""Small OpenMM systems that between them have every supported feature. Each function returns one, and positions."""

import numpy as np
import openmm as mm

ATOMS = 45
BOX = np.array([(2.2, 0, 0), (0.9, 2.1, 0), (-0.7, 1.0, 2.3)])
Nonbonded = mm.NonbondedForce


def base(method, rng, periodic_terms=False):
    system = mm.System()
    system.setDefaultPeriodicBoxVectors(*BOX)
    bonds, angles, torsions = mm.HarmonicBondForce(), mm.HarmonicAngleForce(), mm.PeriodicTorsionForce()
    nonbonded = Nonbonded()
    nonbonded.setNonbondedMethod(method)
    nonbonded.setCutoffDistance(1.0)
    nonbonded.setReactionFieldDielectric(30)
    nonbonded.setExceptionsUsePeriodicBoundaryConditions(periodic_terms)
    for _ in range(ATOMS):
        system.addParticle(12)
        nonbonded.addParticle(rng.uniform(-0.5, 0.5), rng.uniform(0.2, 0.35), rng.uniform(0.1, 1))
    for i in range(0, 16, 2):
        bonds.addBond(i, i + 1, rng.uniform(0.4, 0.6), rng.uniform(100, 200))
        angles.addAngle(i, i + 1, i + 5, rng.uniform(1, 2), rng.uniform(10, 20))
        torsions.addTorsion(i, i + 1, i + 5, i + 20, int(rng.integers(1, 5)), rng.uniform(-3, 3), rng.uniform(1, 5))
        nonbonded.addException(i, i + 1, rng.uniform(-0.1, 0.1), rng.uniform(0.2, 0.3), rng.uniform(0.1, 0.5))
    system.addConstraint(30, 31, 0.5)
    for force in (bonds, angles, torsions):
        force.setUsesPeriodicBoundaryConditions(periodic_terms)
        system.addForce(force)
    system.addForce(nonbonded)
    system.addForce(mm.CMMotionRemover())
    system.addForce(mm.AndersenThermostat(300, 1))
    if method == Nonbonded.CutoffPeriodic:
        system.addForce(mm.MonteCarloBarostat(1, 300))
    grid = np.array([(i, j, k) for i in range(4) for j in range(4) for k in range(4)])[:ATOMS]
    return system, nonbonded, 0.52 * grid + rng.uniform(-0.08, 0.08, (ATOMS, 3)) - 3


def add_switch(nonbonded):
    nonbonded.setUseSwitchingFunction(True)
    nonbonded.setSwitchingDistance(0.55)


def add_torsions(system, rng, periodic):
    """Two forces of each class, of which only the second may be periodic."""
    for is_periodic, sizes in ((False, (3,)), (periodic, (8, 5))):
        torsions, cmap = mm.RBTorsionForce(), mm.CMAPTorsionForce()
        for size in sizes:
            number = cmap.addMap(size, rng.uniform(-9, 9, size * size))
            for _ in range(4):
                atoms = [int(atom) for atom in rng.choice(ATOMS, 8, replace=False)]
                cmap.addTorsion(number, *atoms)
                torsions.addTorsion(*atoms[2:6], *rng.uniform(-5, 5, 6))
        for force in (torsions, cmap):
            force.setUsesPeriodicBoundaryConditions(is_periodic)
            system.addForce(force)


def add_solvent(system, method, rng):
    solvent = mm.GBSAOBCForce()
    solvent.setNonbondedMethod(method)
    solvent.setCutoffDistance(1.0)
    solvent.setSoluteDielectric(1.5)
    solvent.setSolventDielectric(60)
    solvent.setSurfaceAreaEnergy(3)
    for atom in range(system.getNumParticles()):
        # Every tenth overlaps its neighbours, and one swallows them.
        radius = 0.9 if atom == 21 else rng.uniform(0.4, 0.6) if atom % 10 == 0 else rng.uniform(0.1, 0.2)
        solvent.addParticle(rng.uniform(-0.5, 0.5), radius, rng.uniform(0.7, 0.9))
    system.addForce(solvent)


def add_sites(system, nonbonded, positions, rng):
    """The first site has later ones among its parents."""
    sites = (
        mm.OutOfPlaneSite(ATOMS + 1, ATOMS + 4, 40, 0.3, 0.2, 0.6),
        mm.TwoParticleAverageSite(0, 5, 0.4, 0.6),
        mm.ThreeParticleAverageSite(2, 6, 19, 0.3, 0.3, 0.4),
        mm.OutOfPlaneSite(8, 9, 12, 0.4, 0.5, -1.1),
        mm.LocalCoordinatesSite(
            [20, 21, 24, 37], [0.1, 0.2, 0.3, 0.4], [-1, 0.5, 0.5, 0], [0, -1, 0.2, 0.8], mm.Vec3(0.05, -0.07, 0.04)
        ),
    )
    for site in sites:
        atom = system.addParticle(0)
        system.setVirtualSite(atom, site)
        nonbonded.addParticle(rng.uniform(-0.5, 0.5), 0.05, 0.2)
        nonbonded.addException(atom, site.getParticle(0), 0, 1, 0)
    return np.vstack([positions, np.zeros((len(sites), 3))])


def plain(method):
    return lambda rng: base(method, rng)[::2]


def switched(rng):
    system, nonbonded, positions = base(Nonbonded.CutoffNonPeriodic, rng)
    add_switch(nonbonded)
    add_torsions(system, rng, periodic=False)
    add_solvent(system, mm.GBSAOBCForce.CutoffNonPeriodic, rng)
    return system, positions + 500


def sites_in_solvent(rng):
    system, nonbonded, positions = base(Nonbonded.NoCutoff, rng)
    positions = add_sites(system, nonbonded, positions, rng)
    add_solvent(system, mm.GBSAOBCForce.NoCutoff, rng)
    return system, positions


def scattered_over_boxes(rng):
    system, nonbonded, positions = base(Nonbonded.CutoffPeriodic, rng, periodic_terms=True)
    add_switch(nonbonded)
    add_solvent(system, mm.GBSAOBCForce.CutoffPeriodic, rng)
    return system, positions + rng.integers(-40, 40, (ATOMS, 3)) @ BOX


def pme_from_file(rng):
    system, nonbonded, positions = base(Nonbonded.PME, rng, periodic_terms=True)
    nonbonded.setPMEParameters(2.9, 12, 11, 14)
    add_switch(nonbonded)
    add_torsions(system, rng, periodic=True)
    positions[1] += BOX[1]
    return system, positions


def pme_from_tolerance(rng):
    system, nonbonded, positions = base(Nonbonded.PME, rng)
    nonbonded.setUseDispersionCorrection(False)
    nonbonded.setEwaldErrorTolerance(1e-3)
    positions[3] = positions[2] + (0.1, 0.09, 0.08)
    nonbonded.setExceptionParameters(1, 2, 3, 0, 0.1, 0)
    return system, add_sites(system, nonbonded, positions, rng)


SYSTEMS = {
    "NoCutoff": plain(Nonbonded.NoCutoff),
    "CutoffNonPeriodic": plain(Nonbonded.CutoffNonPeriodic),
    "CutoffPeriodic": plain(Nonbonded.CutoffPeriodic),
    "Switched": switched,
    "SitesInSolvent": sites_in_solvent,
    "ScatteredOverBoxes": scattered_over_boxes,
    "PmeFromFile": pme_from_file,
    "PmeFromTolerance": pme_from_tolerance,
}
