"""Makes the inputs for next_gromacs.py and tune_gromacs.py. It needs GROMACS, but no GPU.

    python scripts/gromacs_systems.py --dhfr FOLDER --out inputs opls

FOLDER holds conf.gro, topol.top and grompp.mdp of DHFR in water. Each system becomes NAME.tpr.
"""

import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

# The force field, its name for a histidine, and the box.
PROTEINS = {
    "charmm": ("-ff charmm27 -water tip3p", "HSD", "-bt dodecahedron -d 2.0"),
    "opls": ("-ff oplsaa -water spce", "HIS", "-bt cubic -d 1.2"),
}
SYSTEMS = ("dhfr", "water52k", "dhfr98k", *PROTEINS)
WATER = """#include "amber99sb-ildn.ff/forcefield.itp"
#include "amber99sb-ildn.ff/tip3p.itp"
[ system ]
Water
[ molecules ]
"""
CHARMM = "vdw-modifier = force-switch\nrvdw-switch = 1.0\ngen-vel = yes\n"
OPLS = "dispcorr = EnerPres\nnstxout-compressed = 5000\ngen-vel = yes\n"
BAROSTAT = "pcoupl = C-rescale\ntau-p = 5\nref-p = 1\ncompressibility = 4.5e-5\nnstpcouple = 100\n"


def gmx(folder, words, answer=""):
    command = ["gmx", *shlex.split(words)]
    done = subprocess.run(command, cwd=folder, input=answer, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"failed: gmx {words}\n{done.stderr[-1200:]}")


def build_protein(system, dhfr, folder, mdp):
    """The protein alone, with another force field, in salt water."""
    force_field, histidine, shape = PROTEINS[system]
    title, _, *atoms, box = (dhfr / "conf.gro").read_text().splitlines()
    protein = [atom.replace("HID", histidine) for atom in atoms if atom[5:10].strip() not in ("SOL", "NA")]
    (folder / "protein.gro").write_text("\n".join([title, str(len(protein)), *protein, box, ""]))
    (folder / "em.mdp").write_text("integrator = steep\nnsteps = 200\ndefine = -DFLEXIBLE\n")
    (folder / "grompp.mdp").write_text(mdp)
    gmx(folder, f"pdb2gmx -f protein.gro {force_field} -ignh")
    gmx(folder, f"editconf -f conf.gro {shape} -o box.gro")
    gmx(folder, "solvate -cp box.gro -cs spc216.gro -p topol.top -o wet.gro")
    gmx(folder, "grompp -f em.mdp -c wet.gro -o wet.tpr")
    gmx(folder, "genion -s wet.tpr -p topol.top -neutral -conc 0.15 -seed 1 -o salt.gro", "SOL\n")
    gmx(folder, "grompp -f em.mdp -c salt.gro -o em.tpr")
    gmx(folder, "mdrun -deffnm em")
    gmx(folder, f"grompp -c em.gro -o ../{system}.tpr")


def build(system, dhfr, out):
    folder = out / f"{system}-input"
    folder.mkdir(exist_ok=True)
    mdp = (dhfr / "grompp.mdp").read_text() + "nsttcouple = 100\n"
    longer = re.sub(r"(rcoulomb|rvdw) *= 1.0", r"\1 = 1.2", mdp) + BAROSTAT
    if system in PROTEINS:
        mdp = longer + CHARMM if system == "charmm" else mdp + BAROSTAT + OPLS
        return build_protein(system, dhfr, folder, mdp)
    topology, box = (dhfr / "topol.top").read_text(), f"{shlex.quote(str(dhfr / 'conf.gro'))} -nbox 1 1 1"
    if system == "water52k":
        gmx(folder, "solvate -cs spc216.gro -box 1.86206 -o small.gro")
        waters = 80 * (folder / "small.gro").read_text().count(" OW")
        mdp, topology, box = mdp + "gen-vel = yes\n", f"{WATER}SOL {waters}\n", "small.gro -nbox 4 4 5"
    elif system == "dhfr98k":
        mdp = longer + "fourierspacing = 0.14\n"
        topology += 3 * topology.partition("[ molecules ]\n")[2]
        box = box.replace("1 1 1", "2 2 1")
    (folder / "grompp.mdp").write_text(mdp)
    (folder / "topol.top").write_text(topology)
    gmx(folder, f"genconf -o conf.gro -f {box}")
    return gmx(folder, f"grompp -o ../{system}.tpr")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("systems", nargs="+", choices=SYSTEMS)
    parser.add_argument("--dhfr", type=lambda name: Path(name).resolve(), required=True)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for system in options.systems:
        build(system, options.dhfr, options.out)


if __name__ == "__main__":
    main()
