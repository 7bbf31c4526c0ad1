"""Simulates a 4D-STEM scan of a lattice, and has h5frames draw docs/stem.png from it.

usage: stem_picture.py [BINARY]
"""

import subprocess
import sys
import tempfile

import h5py
import numpy as np

POSITIONS = 56
SPACING = 14


def main() -> None:
    down, across = np.indices((POSITIONS, POSITIONS)) + 0.5
    distance = np.hypot(down % SPACING - SPACING / 2, across % SPACING - SPACING / 2)
    is_vacancy = (down // SPACING == 1) & (across // SPACING == 2)
    scattered = (0.05 + 0.3 * np.exp(-((distance / 3.5) ** 2)) * ~is_vacancy).reshape(-1, 1, 1)
    radius = np.hypot(*(np.indices((96, 96)) - 48))
    disc = 1 / (1 + np.exp(radius - 23))
    frames = np.random.default_rng(0).poisson(3 * disc * (1 - scattered) + scattered * np.exp(-radius / 60))

    binary = sys.argv[1] if len(sys.argv) > 1 else "target/release/h5frames"
    with tempfile.TemporaryDirectory() as folder:
        with h5py.File(f"{folder}/scan.h5", "w") as file:
            file["data"] = frames.astype("u1")
        options = f"--scan-shape {POSITIONS}x{POSITIONS} --rings 0,20,30,90 -o docs/stem.png"
        subprocess.run([binary, "project", f"{folder}/scan.h5", *options.split()], check=True)


if __name__ == "__main__":
    main()
