"""Writes masks.h5, whose entries hold the same two frames under masks and limits that are out of the ordinary.

python bindings/c/tests/masks.py
"""

from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

FRAMES = np.arange(12, dtype="u4").reshape(2, 2, 3)
MASKS = {
    "absent": h5py.ExternalLink("lost_meta.h5", "mask"),
    "transposed": np.ones((3, 2), "u4"),
    "per_frame": np.array([[[1, 0, 0], [0, 0, 0]], [[0, 2, 0], [0, 0, 1]]], "u4"),
    "high_bits": np.array([[0, 1 << 5, 1 << 15], [1 << 16, 1 << 31, 1 << 8 | 1]], "u4"),
}

with h5py.File(Path(__file__).with_name("masks.h5"), "w", libver="v108") as file:
    for name, mask in MASKS.items():
        detector = file.create_group(f"{name}/instrument/detector")
        detector.attrs["NX_class"] = np.bytes_("NXdetector")
        detector["data"] = FRAMES
        detector["pixel_mask"] = mask
    for name, dtype in [("limits", "i2"), ("wide_limits", "u4")]:
        file[f"{name}/instrument/detector/data"] = FRAMES.astype(dtype)
        file[f"{name}/instrument/detector"].update(underload_value=7, saturation_value=9)
    lone = np.where(FRAMES == 7, 65_535, FRAMES).astype("u2")
    file.create_dataset("lone/instrument/detector/data", data=lone, **hdf5plugin.Bitshuffle())
