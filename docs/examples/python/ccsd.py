"""CCSD for water: iterates the amplitude equations until they give PySCF's energy.

python ccsd.py                                   # with integrals from PySCF
python ccsd.py --basis cc-pvdz --save water.npz  # writes them, and stops
python ccsd.py --load water.npz --device gpu     # needs no PySCF

Exits with 1 if the two energies differ.
"""

import argparse
import re
import sys
from typing import Any, NamedTuple

import einsumc
import numpy as np
from numpy import einsum as E

Array = Any

#: In angstroms.
WATER = "O 0 0 0; H 0 -0.757 0.587; H 0 0.757 0.587"
#: In hartrees: the change at which iterations stop, and the most by which the
#: result may then differ from PySCF's.
CONVERGED, TOLERANCE = 1e-10, 1e-8


def Pij(x: Array) -> Array:
    return x - x.transpose(1, 0, 2, 3)


def Pab(x: Array) -> Array:
    return x - x.transpose(0, 1, 3, 2)


# fmt: off
def ccsd(
    t1: Array, t2: Array, eo: Array, ev: Array,
    oooo: Array, ooov: Array, oovv: Array, ovvo: Array, ovvv: Array, vvvv: Array,
) -> tuple[Array, Array, Array]:
    """One spin-orbital iteration (Stanton and Gauss): new amplitudes, and their energy."""
    tt = Pab(E("ia,jb->ijab", t1, t1))
    tau, taut = t2 + tt, t2 + 0.5 * tt
    Fae = E("mf,mafe->ae", t1, ovvv) - 0.5 * E("mnaf,mnef->ae", taut, oovv)
    Fmi = E("ne,mnie->mi", t1, ooov) + 0.5 * E("inef,mnef->mi", taut, oovv)
    Fme = E("nf,mnef->me", t1, oovv)
    Woooo = oooo + Pab(E("je,mnie->mnij", t1, ooov)) + 0.25 * E("ijef,mnef->mnij", tau, oovv)
    Wvvvv = vvvv + Pij(E("mb,maef->abef", t1, ovvv)) + 0.25 * E("mnab,mnef->abef", tau, oovv)
    Wovvo = (ovvo + E("jf,mbef->mbej", t1, ovvv) + E("nb,mnje->mbej", t1, ooov)
             - E("jnfb,mnef->mbej", 0.5 * t2 + E("jf,nb->jnfb", t1, t1), oovv))
    r1 = (E("ie,ae->ia", t1, Fae) - E("ma,mi->ia", t1, Fmi) + E("imae,me->ia", t2, Fme) + E("nf,nafi->ia", t1, ovvo)
          - 0.5 * E("imef,maef->ia", t2, ovvv) + 0.5 * E("mnae,nmie->ia", t2, ooov))
    r2 = (oovv + Pab(E("ijae,be->ijab", t2, Fae - 0.5 * E("mb,me->be", t1, Fme)))
          - Pij(E("imab,mj->ijab", t2, Fmi + 0.5 * E("je,me->mj", t1, Fme)))
          + 0.5 * E("mnab,mnij->ijab", tau, Woooo) + 0.5 * E("ijef,abef->ijab", tau, Wvvvv)
          + Pij(Pab(E("imae,mbej->ijab", t2, Wovvo) - E("ie,ma,mbej->ijab", t1, t1, ovvo)))
          - Pij(E("ie,jeab->ijab", t1, ovvv)) - Pab(E("ma,ijmb->ijab", t1, ooov)))
    d1 = eo[:, None] - ev[None, :]
    t1, t2 = r1 / d1, r2 / (d1[:, None, :, None] + d1[None, :, None, :])
    return t1, t2, 0.25 * E("ijab,ijab->", oovv, t2) + 0.5 * E("ijab,ia,jb->", oovv, t1, t1)
# fmt: on


class Molecule(NamedTuple):
    """A closed shell in its Hartree-Fock orbitals."""

    orbital_energies: Array
    occupied: int
    #: (pq|rs) for p >= q, r >= s and pq >= rs, as PySCF packs them.
    integrals: Array
    #: PySCF's CCSD correlation energy.
    energy: float


def run_pyscf(basis: str) -> Molecule:
    from pyscf import ao2mo, cc, gto, scf

    water = gto.M(atom=WATER, basis=basis, verbose=0)
    field = scf.RHF(water).run(conv_tol=1e-13, conv_tol_grad=1e-10)
    cluster = cc.CCSD(field).run(conv_tol=1e-12, conv_tol_normt=1e-10, max_cycle=200)
    if not (field.converged and cluster.converged):
        raise RuntimeError("PySCF has not converged")
    integrals = ao2mo.restore(8, ao2mo.full(water, field.mo_coeff), water.nao)
    return Molecule(field.mo_energy, water.nelectron // 2, integrals, cluster.e_corr)


def load(path: str) -> Molecule:
    with np.load(path) as file:
        return Molecule(**{name: file[name][()] for name in Molecule._fields})


def _pair(p: Array, q: Array) -> Array:
    """The place of (p, q), or of (q, p), in a packed lower triangle."""
    high = np.maximum(p, q)
    return high * (high + 1) // 2 + np.minimum(p, q)


def first_arguments(molecule: Molecule) -> list[Array]:
    """The arguments of `ccsd`, with the amplitudes of MP2.

    Spin orbital p has the spatial orbital p // 2 and the spin p % 2.
    """
    energies = np.repeat(molecule.orbital_energies, 2)
    spaces = dict(
        zip("ov", np.split(np.arange(energies.size), [2 * molecule.occupied]))
    )

    def coulomb(p: Array, q: Array, r: Array, s: Array) -> Array:
        """<pq|rs>, which is (pr|qs)."""
        place = _pair(_pair(p // 2, r // 2), _pair(q // 2, s // 2))
        return molecule.integrals[place] * (p % 2 == r % 2) * (q % 2 == s % 2)

    blocks = {}
    for name in "oooo", "ooov", "oovv", "ovvo", "ovvv", "vvvv":
        p, q, r, s = np.ix_(*(spaces[letter] for letter in name))
        blocks[name] = np.ascontiguousarray(coulomb(p, q, r, s) - coulomb(p, q, s, r))
    eo, ev = energies[spaces["o"]], energies[spaces["v"]]
    d1 = eo[:, None] - ev
    t2 = blocks["oovv"] / (d1[:, None, :, None] + d1[None, :, None, :])
    return [np.zeros_like(d1), t2, eo, ev, *blocks.values()]


def count_steps(kernel: einsumc.Kernel) -> tuple[int, int]:
    """How many steps of the fastest variant use `mma`, and how many there are."""
    fastest = kernel.explain().partition("\n  total ")[0]
    schedules = re.findall(r"^    tiles  (.*)", fastest, re.MULTILINE)
    return sum("mma." in schedule for schedule in schedules), len(schedules)


def solve(molecule: Molecule, device: str | None, iterations: int) -> float:
    """Gives the correlation energy. Only that leaves the device."""
    t1, t2, *fixed = (einsumc.to_device(x, device) for x in first_arguments(molecule))
    kernel = einsumc.jit(ccsd).compile(t1, t2, *fixed)
    kind = "not a GPU" if t1.place.is_simulated else "a GPU"
    print(f"{t1.shape[0]} occupied and {t1.shape[1]} virtual spin orbitals, in f64")
    print(f"device {t1.device}: {t1.place.name}, which is {kind}")
    with_mma, steps = count_steps(kernel)
    print(f"{steps} steps in {kernel.launches} launches, {with_mma} on tensor cores")
    energy = 0.0
    for iteration in range(1, iterations + 1):
        t1, t2, result = kernel(t1, t2, *fixed)
        before, energy = energy, float(result.numpy())
        print(f"iteration {iteration:2}  {energy:.12f}", flush=True)
        if abs(energy - before) < CONVERGED:
            break
    return energy


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--basis", default="6-31g", help="default: %(default)s")
    source.add_argument("--load", metavar="FILE", help="read what --save wrote")
    parser.add_argument("--save", metavar="FILE", help="write a new .npz, and stop")
    parser.add_argument("--device", help="gpu or sim; default: a GPU if there is one")
    parser.add_argument("--iterations", type=int, default=60, help="the most to run")
    options = parser.parse_args()

    molecule = load(options.load) if options.load else run_pyscf(options.basis)
    if options.save:
        with open(options.save, "xb") as file:
            np.savez_compressed(file, **molecule._asdict())
        return 0
    energy = solve(molecule, options.device, options.iterations)
    error = abs(energy - molecule.energy)
    agrees = error <= TOLERANCE
    print(f"PySCF         {molecule.energy:.12f}")
    print(f"The energies {'agree' if agrees else 'DIFFER'}: {error:.1e} hartrees apart")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
