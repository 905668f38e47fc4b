"""Small OpenMM systems with custom forces, offsets and the rarer Ewald sums, in the form of those in systems.py."""

import numpy as np
import openmm as mm
from systems import ATOMS, BOX, Nonbonded, add_sites, add_switch, base

# The State gives these, which are not their defaults.
GLOBAL_VALUES = {"lam": 0.6, "depth": 1.3}


def some_atoms(rng, count):
    return [int(atom) for atom in rng.choice(ATOMS, count, replace=False)]


def with_parameters(force, declare, *names, lam=False):
    for name in names:
        getattr(force, declare)(name)
    if lam:
        force.addGlobalParameter("lam", 1)
    return force


def periodic_values(rng, *sizes):
    values = rng.uniform(-1, 1, [size - 1 for size in reversed(sizes)])
    return np.pad(values, (0, 1), mode="wrap").ravel()


def add_custom_terms(system, rng, periodic):
    """Two forces of most classes, so that their columns are joined."""
    for energy, names in (("lam*d*(1-exp(-a*(r-r0)))^2", "d a r0"), ("k*r^2+step(r-1)*(r-1)^3", "k")):
        bonds = with_parameters(mm.CustomBondForce(energy), "addPerBondParameter", *names.split(), lam=True)
        for _ in range(4):
            bonds.addBond(*some_atoms(rng, 2), rng.uniform(0.5, 1.5, len(names.split())))
        bonds.setUsesPeriodicBoundaryConditions(periodic)
        system.addForce(bonds)
    angles = with_parameters(mm.CustomAngleForce("k*(cos(theta)-cos(t))^2"), "addPerAngleParameter", "k", "t")
    wrapped = "k*min(d, 2*pi-d)^2; d=abs(theta-t); pi=3.141592653589793"
    torsions = with_parameters(mm.CustomTorsionForce(wrapped), "addPerTorsionParameter", "k", "t")
    geometry = "k*distance(p1,p5)*angle(p1,p2,p3)+cos(dihedral(p2,p3,p4,p5))+pointdistance(x1,y1,z1,x4,y4,z4)"
    compound = with_parameters(mm.CustomCompoundBondForce(5, geometry), "addPerBondParameter", "k")
    for _ in range(35):
        angles.addAngle(*some_atoms(rng, 3), rng.uniform(1, 2, 2))
    for _ in range(4):
        torsions.addTorsion(*some_atoms(rng, 4), rng.uniform(1, 2, 2))
        compound.addBond(some_atoms(rng, 5), rng.uniform(1, 2, 1))
    centroids = mm.CustomCentroidBondForce(3, "lam*k*distance(g1,g2)^2+angle(g1,g2,g3)")
    with_parameters(centroids, "addPerBondParameter", "k", lam=True)
    centroids.addGroup([0, 1, 4])
    centroids.addGroup([21, 22, 25], [1, 2, 0.5])
    centroids.addGroup([4, 8, 9, 12])
    centroids.addBond([0, 1, 2], [1.5])
    centroids.addBond([2, 0, 1], [0.5])
    for force in (angles, torsions, compound, centroids):
        force.setUsesPeriodicBoundaryConditions(periodic)
        system.addForce(force)
    system.addForce(mm.CustomBondForce("r"))


def custom_terms(rng):
    system, nonbonded, positions = base(Nonbonded.NoCutoff, rng)
    add_custom_terms(system, rng, periodic=False)
    return system, add_sites(system, nonbonded, positions, rng)


def periodic_custom_terms(rng):
    system, _, positions = base(Nonbonded.CutoffPeriodic, rng)
    add_custom_terms(system, rng, periodic=True)
    return system, positions


def external_forces(rng):
    system, _, positions = base(Nonbonded.CutoffPeriodic, rng)
    for energy in ("k*((x-x0)^2+y*z)", "k*periodicdistance(x,y,z,x0,0.3,4)^2"):
        force = with_parameters(mm.CustomExternalForce(energy), "addPerParticleParameter", "k", "x0")
        for atom in some_atoms(rng, 5):
            force.addParticle(atom, rng.uniform(1, 2, 2))
        system.addForce(force)
    return system, positions


def tables(rng):
    """Every kind, with some arguments outside a spline's range, and outside a discrete table."""
    system, _, positions = base(Nonbonded.NoCutoff, rng)
    energy = (
        "s1(r)+s2(r,a)+s3(r,a,k)+w1(b)+w2(b,a)+w3(b,a,r)+two(r)+long(r)+r*(d1(i)+d2(i,j)+d3(j,i,j));"
        "r=distance(p1,p2); a=angle(p1,p2,p3); b=dihedral(p1,p2,p3,p4)"
    )
    force = with_parameters(mm.CustomCompoundBondForce(4, energy), "addPerBondParameter", "k", "i", "j")
    functions = {
        "s1": mm.Continuous1DFunction(rng.uniform(-1, 1, 7), 0.6, 1.5),
        "two": mm.Continuous1DFunction([1, 3], 0, 3),
        "long": mm.Continuous1DFunction(np.sin(np.arange(70) / 9), 0, 3),
        "s2": mm.Continuous2DFunction(4, 5, rng.uniform(-1, 1, 20), 0, 2, 0.5, 3),
        "s3": mm.Continuous3DFunction(3, 4, 2, rng.uniform(-1, 1, 24), 0, 3, 0, 3.2, 0, 3),
        "w1": mm.Continuous1DFunction(periodic_values(rng, 6), 0, 2, True),
        "w2": mm.Continuous2DFunction(4, 5, periodic_values(rng, 4, 5), -np.pi, np.pi, 0, 1, True),
        "w3": mm.Continuous3DFunction(4, 5, 4, periodic_values(rng, 4, 5, 4), 0, 2, 0, 1, 0, 1.5, True),
        "d1": mm.Discrete1DFunction(rng.uniform(-1, 1, 3)),
        "d2": mm.Discrete2DFunction(4, 2, rng.uniform(-1, 1, 8)),
        "d3": mm.Discrete3DFunction(2, 4, 3, rng.uniform(-1, 1, 24)),
    }
    for name, function in functions.items():
        force.addTabulatedFunction(name, function)
    for _ in range(12):
        force.addBond(some_atoms(rng, 4), [rng.uniform(1, 2), rng.integers(-1, 5) + 0.2, rng.integers(0, 3) - 0.3])
    system.addForce(force)
    return system, positions


def add_custom_pairs(system, nonbonded, method, rng):
    """A table that is not symmetric, a computed value, a switch; and a soft core between groups that overlap."""
    typed = mm.CustomNonbondedForce("(a(type1,type2)/r^6-root1*root2/r^4+well(r))/100")
    with_parameters(typed, "addPerParticleParameter", "type", "c")
    typed.addGlobalParameter("depth", 2)
    typed.addComputedValue("root", "sqrt(depth*c)")
    typed.addTabulatedFunction("a", mm.Discrete2DFunction(3, 3, rng.uniform(1, 2, 9)))
    typed.addTabulatedFunction("well", mm.Continuous1DFunction(rng.uniform(-9, 9, 6), 0, 1.2))
    add_switch(typed)
    soft = mm.CustomNonbondedForce("lam^2*e*x*(x-1)+s1*r; x=1/((1-lam)/2+(r/s)^p); s=(s1+s2)/2; e=sqrt(e1*e2); p=6*lam")
    with_parameters(soft, "addPerParticleParameter", "s", "e", lam=True)
    soft.addInteractionGroup(range(40), range(5, ATOMS))
    soft.addInteractionGroup([1, 7], [2, 20])
    for force in (typed, soft):
        force.setNonbondedMethod(method)
        force.setCutoffDistance(1)
        for k in range(nonbonded.getNumExceptions()):
            force.addExclusion(*nonbonded.getExceptionParameters(k)[:2])
        system.addForce(force)
    for _ in range(ATOMS):
        typed.addParticle([rng.integers(0, 3), rng.uniform(1, 2)])
        soft.addParticle(rng.uniform(0.3, 0.5, 2))


def add_custom_solvent(system, method, rng):
    gb = mm.CustomGBForce
    force = with_parameters(gb(), "addPerParticleParameter", "q", "s", "kind", lam=True)
    force.addTabulatedFunction("neck", mm.Discrete2DFunction(2, 2, rng.uniform(1, 2, 4)))
    force.addComputedValue("I", "s2*neck(kind1,kind2)*exp(-r/s1)", gb.ParticlePair)
    force.addComputedValue("psi", "tanh(lam*I)", gb.SingleParticle)
    force.addComputedValue("B", "s/(1.2-psi)", gb.SingleParticle)
    force.addEnergyTerm("-60*q^2/B+I", gb.SingleParticle)
    force.addEnergyTerm("-120*q1*q2/sqrt(r^2+B1*B2*exp(-r^2/(4*B1*B2)))", gb.ParticlePairNoExclusions)
    force.addEnergyTerm("psi1*psi2/r", gb.ParticlePair)
    force.setNonbondedMethod(method)
    force.setCutoffDistance(1)
    for atom in range(ATOMS):
        force.addParticle([rng.uniform(-0.5, 0.5), rng.uniform(0.2, 0.3), atom % 2])
    for atom in range(0, 16, 2):
        force.addExclusion(atom, atom + 1)
    system.addForce(force)


def custom_pairs(method):
    def build(rng):
        system, nonbonded, positions = base(method, rng)
        add_custom_pairs(system, nonbonded, method, rng)
        add_custom_solvent(system, method, rng)
        return system, positions

    return build


def power_series(method):
    """Two energies that are a series in 1/r, spelt in different ways, and three that narrowly are not."""
    shifted = "step(1-r)*(a(t1,t2)/r^12-lam*b(t2,t1)/r^6-a(t1,t2)/7+30*lam*q1*q2*(1/r+r^2/2-1.5))/1000"
    squared = "(b(t1,t2)*((s/r)^6-1)^2-sqrt(c(t1)*c(t2))/r^4)/1000; s=(c(t1)+2*c(t2))/5"
    others = ("step(0.8-r)*b(t1,t2)/r^4", "(q1+q2)/r+c(t1)/r^4", "q1*q2*b(t1,t2)/r")

    def build(rng):
        system, nonbonded, positions = base(method, rng)
        for energy in (shifted, squared, *others):
            force = with_parameters(mm.CustomNonbondedForce(energy), "addPerParticleParameter", "q", "t", lam=True)
            force.addTabulatedFunction("a", mm.Discrete2DFunction(3, 3, rng.uniform(0.01, 0.02, 9)))
            force.addTabulatedFunction("b", mm.Discrete2DFunction(2, 4, rng.uniform(1, 2, 8)))
            force.addTabulatedFunction("c", mm.Discrete1DFunction(rng.uniform(0.5, 0.8, 4)))
            force.setNonbondedMethod(method)
            force.setCutoffDistance(1)
            if energy == shifted and method != Nonbonded.NoCutoff:
                add_switch(force)
            for k in range(nonbonded.getNumExceptions()):
                force.addExclusion(*nonbonded.getExceptionParameters(k)[:2])
            for _ in range(ATOMS):
                force.addParticle([rng.uniform(-1, 1), rng.integers(-1, 6) + 0.2])
            system.addForce(force)
        return system, positions

    return build


def add_offsets(nonbonded, rng):
    nonbonded.addGlobalParameter("lam", 1)
    nonbonded.addGlobalParameter("depth", 2)
    for parameter, index in (("lam", 3), ("depth", 3), ("lam", 6), ("lam", 0)):
        nonbonded.addParticleParameterOffset(parameter, index, *rng.uniform(0.01, 0.05, 3))
        nonbonded.addExceptionParameterOffset(parameter, index, *rng.uniform(0.01, 0.05, 3))


def several_nonbonded(rng):
    """Each has offsets and a dispersion correction, and one excludes an atom from itself."""
    system, first, positions = base(Nonbonded.PME, rng)
    second = mm.XmlSerializer.clone(first)
    second.setCutoffDistance(0.9)
    second.addException(20, 20, 0, 0.1, 0)
    for force, grid in ((first, (12, 11, 14)), (second, (9, 10, 8))):
        force.setPMEParameters(2.9, *grid)
        add_offsets(force, rng)
    for atom in range(ATOMS):
        second.setParticleParameters(atom, rng.uniform(-0.5, 0.5), rng.uniform(0.2, 0.35), rng.uniform(0.1, 1))
    system.addForce(second)
    return system, positions


def ljpme(rng):
    system, nonbonded, positions = base(Nonbonded.LJPME, rng, periodic_terms=True)
    nonbonded.setPMEParameters(2.9, 12, 11, 14)
    add_offsets(nonbonded, rng)
    positions[3] = positions[2] + (0.15, 0.12, 0.1)
    positions[1] += BOX[1]
    return system, positions


def ewald(rng):
    """OpenMM has this sum for rectangular boxes only."""
    system, nonbonded, positions = base(Nonbonded.Ewald, rng)
    system.setDefaultPeriodicBoxVectors(*np.diag(np.diag(BOX)))
    add_offsets(nonbonded, rng)
    return system, positions


CUSTOM_SYSTEMS = {
    "CustomTerms": custom_terms,
    "PeriodicCustomTerms": periodic_custom_terms,
    "ExternalForces": external_forces,
    "Tables": tables,
    "CustomPairs": custom_pairs(Nonbonded.NoCutoff),
    "CustomPairsWithCutoff": custom_pairs(Nonbonded.CutoffNonPeriodic),
    "PeriodicCustomPairs": custom_pairs(Nonbonded.CutoffPeriodic),
    "Series": power_series(Nonbonded.NoCutoff),
    "PeriodicSeries": power_series(Nonbonded.CutoffPeriodic),
    "SeveralNonbonded": several_nonbonded,
    "Ljpme": ljpme,
    "Ewald": ewald,
}
