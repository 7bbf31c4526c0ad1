"""Prints xds_answers.h: what the XDS plugin must give for some fixtures, worked out with h5py and NumPy.

pip install -r fixtures/scripts/requirements.txt
python bindings/c/tests/xds_answers.py > bindings/c/tests/xds_answers.h
"""

import os
import zlib
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin  # noqa: F401  (registers the filters)
import numpy as np

DETECTOR = "/entry/instrument/detector"
DECTRIS_MASK = f"{DETECTOR}/detectorSpecific/pixel_mask"


def load(source: str) -> Any:
    name, _, path = source.partition("::")
    with h5py.File(name) as file:
        return file[path][()]


def series(stem: str) -> Any:
    files = sorted(Path().glob(f"{stem}_data_*.h5"))
    return np.concatenate([load(f"{file}::/entry/data/data") for file in files])


def answer(
    source: str, frames: Any, markers: Any = False, mask: Any = 0, pixel: float = 0, channel: str = ""
) -> None:
    exact = frames.astype(object) if frames.itemsize == 8 else frames.astype("i8")
    pixels = np.where(markers | (exact >= 2**31) | (exact < -(2**31)), -1, exact)
    pixels = np.where(mask & 1, -1, np.where(mask & 0xFFFE, -2, pixels))
    crc = zlib.crc32(pixels.astype("<i4").tobytes())
    count, ny, nx = frames.shape
    print(f'{{"{source}", "{channel}", {nx}, {ny}, {frames.itemsize}, {count}, {pixel:g}, {crc:#010x}}},')


def main() -> None:
    os.chdir(Path(__file__).parents[3] / "fixtures")
    print("// Written by xds_answers.py: source, channel, nx, ny, nbytes, frames, pixel size, CRC-32.")
    dectris = "facilities/dectris"
    for stem in ("eiger/scan", f"{dectris}/oldest", f"{dectris}/eiger1", f"{dectris}/eiger2"):
        master, frames = f"{stem}_master.h5", series(stem)
        answer(master, frames, frames == np.iinfo(frames.dtype).max, load(f"{master}::{DECTRIS_MASK}"), 75e-6)

    master, frames = f"{dectris}/nxmx_master.h5", series(f"{dectris}/nxmx")
    for channel, index in (("", 1), ("threshold_1", 0)):
        mask = load(f"{master}::{DETECTOR}/threshold_{index + 1}_channel/pixel_mask")
        answer(master, frames[:, index], mask=mask, pixel=75e-6, channel=channel)

    # With no master there is no mask.
    frames = load("eiger/scan_data_000003.h5::/entry/data/data")
    answer("eiger/scan_data_000003.h5", frames)

    # The markers are those of the 16-bit files behind a 32-bit virtual dataset.
    frames = load("facilities/diamond/crystal_1.nxs::/entry/data/data")
    mask = load("facilities/diamond/crystal_1_meta.h5::mask")
    answer("facilities/diamond/crystal_1.nxs", frames, frames == 65_535, mask)

    frames, mask = (load(f"facilities/lambda.nxs::{DETECTOR}/{name}") for name in ("data", "pixel_mask"))
    answer("facilities/lambda.nxs", frames, frames == 65_535, mask, 55e-6)
    frames = load(f"facilities/pilatus.nxs::{DETECTOR}/data")
    answer("facilities/pilatus.nxs", frames, frames < 0)
    answer("facilities/psi_csaxs.h5", load("facilities/psi_csaxs.h5::/eh5/images"))

    # A whole row of 65535 is a gap, whatever the codec.
    for path in ("uint16_gzip", "uint16_bitshuffle"):
        frames = load(source := f"facilities/markers.h5::{path}")
        answer(source, frames, frames == 65_535)
    for path in ("int8_le", "int16_be", "int32_le", "int64_le", "uint32_be", "uint64_le"):
        frames = load(source := f"types/numbers_new.h5::{path}")
        answer(source, frames, path == "int32_le" and frames == 2**31 - 1)

    # No mapping reaches the two rows between the modules.
    frames = load(source := "virtual/mappings_new.h5::modules")
    answer(source, frames, np.isin(np.arange(14), (6, 7))[:, None])


if __name__ == "__main__":
    main()
