"""Writes the systems of systems.py and custom_systems.py beside this file, with OpenMM's Reference results.

Derivatives other than forces are central differences of fourth order. Needs openmm and numpy.
With names as arguments, it writes only those.
"""

import gzip
import itertools
import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openmm as mm
from custom_systems import CUSTOM_SYSTEMS, GLOBAL_VALUES
from systems import SYSTEMS

PARAMETERS = {
    "HarmonicBondForce.Bond": "d k",
    "HarmonicAngleForce.Angle": "a k",
    "PeriodicTorsionForce.Torsion": "phase k",
    "RBTorsionForce.Torsion": "c0 c1 c2 c3 c4 c5",
    "CMAPTorsionForce.Energy": "e",
    "NonbondedForce.Particle": "q sig eps",
    "NonbondedForce.Exception": "q sig eps",
    "GBSAOBCForce.Particle": "q r scale",
    "NonbondedForce.Offset": "q sig eps",
}
WITHOUT_ENERGY = ("CMMotionRemover", "AndersenThermostat", "MonteCarloBarostat")


def box_of(system):
    return np.array([vector._value for vector in system.getDefaultPeriodicBoxVectors()])


def state_of(system, positions, groups=-1, box=None, shifts=None):
    context = mm.Context(system, mm.VerletIntegrator(0.001), mm.Platform.getPlatformByName("Reference"))
    context.setPeriodicBoxVectors(*(box_of(system) if box is None else box))
    for name in GLOBAL_VALUES.keys() & context.getParameters().keys():
        context.setParameter(name, GLOBAL_VALUES[name] + (shifts or {}).get(name, 0))
    context.setPositions(positions)
    context.computeVirtualSites()
    return context.getState(energy=True, forces=True, positions=True, velocities=True, parameters=True, groups=groups)


def energy_of(*arguments, **options):
    return state_of(*arguments, **options).getPotentialEnergy()._value


def forces_of(system, positions):
    forces = state_of(system, positions).getForces(asNumpy=True)._value
    return forces * [[not system.isVirtualSite(atom)] for atom in range(len(forces))]


def slope(function, step):
    return (8 * (function(step) - function(-step)) - function(2 * step) + function(-2 * step)) / (12 * step)


def places_in(root):
    """Yields each parameter's name, element and attribute."""
    for force in root.iter("Force"):
        for element in force.iter():
            name = f"{force.get('type')}.{element.tag}"
            custom = [key for key in element.attrib if key == "v" or key.removeprefix("param").isdigit()]
            for attribute in PARAMETERS.get(name, "").split() + custom:
                yield f"{name}.{attribute}", element, attribute
    for site in root.findall("Particles/Particle/*"):
        for attribute in site.attrib:
            if not attribute[1:].isdigit() or attribute[0] == "w":
                yield f"System.{site.tag}.{attribute}", site, attribute


def periodic_ends(root):
    """The entries of periodic tables that must equal another. OpenMM aborts if one is moved alone."""
    for function in root.iterfind(".//Function[@periodic='1']"):
        entries = function.findall("Values/Value")
        shape = [int(function.get(f"{axis}size")) for axis in "zyx" if f"{axis}size" in function.attrib]
        is_end = np.pad(np.zeros([size - 2 for size in shape or [len(entries)]]), 1, constant_values=1)
        yield from itertools.compress(entries, is_end.ravel())


def parameter_gradients(system, positions):
    """None stands where OpenMM refuses the step, as it does for the weights of local coordinates and an ε of 0,
    and where the energy is not finite."""
    root = ElementTree.fromstring(mm.XmlSerializer.serialize(system))
    gradients, fixed = {}, set(periodic_ends(root))
    for name, element, attribute in places_in(root):
        value = element.get(attribute)

        def moved(shift, element=element, attribute=attribute, value=value):
            element.set(attribute, repr(float(value) + shift))
            return energy_of(mm.XmlSerializer.deserialize(ElementTree.tostring(root, "unicode")), positions)

        # A weight multiplies a whole position, so it takes a shorter step.
        step = 5e-6 if name.startswith("System") else 1e-4
        try:
            found = np.nan if element in fixed else slope(moved, step)
        except mm.OpenMMException:
            found = np.nan
        gradients.setdefault(name, []).append(found if np.isfinite(found) else None)
        element.set(attribute, value)
    for name in GLOBAL_VALUES.keys() & state_of(system, positions).getParameters().keys():
        moved = slope(lambda shift, name=name: energy_of(system, positions, shifts={name: shift}), 1e-4)
        gradients[f"Global.{name}"] = [moved]
    return dict(sorted(gradients.items()))


def virial_of(system, positions):
    """OpenMM's box can take only a one-sided shear. That would not be the symmetric strain under an external force,
    and an Ewald sum takes no shear at all, so those entries are None."""
    xml = mm.XmlSerializer.serialize(system)
    only_diagonal = "CustomExternalForce" in xml or 'method="3"' in xml
    virial = np.full((3, 3), None)
    for i, j in zip(*np.tril_indices(3), strict=True):

        def strained(amount, i=i, j=j):
            strain = np.eye(3)
            strain[i, j] += amount
            return energy_of(system, positions @ strain, box=box_of(system) @ strain)

        if i == j or not only_diagonal:
            virial[i, j] = virial[j, i] = -slope(strained, 2e-6)
    return virial


def case_of(system, positions, direction):
    groups = {}
    for force in system.getForces():
        if (name := type(force).__name__) not in WITHOUT_ENERGY:
            force.setForceGroup(groups.setdefault(name, len(groups)))
    return {
        "system": mm.XmlSerializer.serialize(system),
        "state": mm.XmlSerializer.serialize(state_of(system, positions)),
        "direction": direction.tolist(),
        "terms": {name: energy_of(system, positions, {group}) for name, group in groups.items()},
        "forces": forces_of(system, positions).tolist(),
        "hvp": (-slope(lambda step: forces_of(system, positions + step * direction), 2e-6)).tolist(),
        "virial": virial_of(system, positions).tolist(),
        "parameter_gradients": parameter_gradients(system, positions),
    }


def main():
    for name, build in (SYSTEMS | CUSTOM_SYSTEMS).items():
        if sys.argv[1:] and name not in sys.argv:
            continue
        rng = np.random.default_rng(len(name))
        system, positions = build(rng)
        case = case_of(system, positions, rng.normal(size=positions.shape))
        Path(__file__).with_name(f"{name}.json.gz").write_bytes(gzip.compress(json.dumps(case).encode(), mtime=0))


if __name__ == "__main__":
    main()
