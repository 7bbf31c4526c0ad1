"""Writes bombs.h5 beside this script: small, valid objects that ask for vast amounts of work."""

from pathlib import Path
from typing import Any

import h5py

UNLIMITED: int = h5py.h5s.UNLIMITED
# Start, count, stride and block, each for every axis.
Hyperslab = tuple[tuple[int, ...], ...]


def virtual(
    file: Any, path: str, shape: tuple[int, ...], maps: list[tuple[Hyperslab, str, Hyperslab]]
) -> None:
    def space(hyperslab: Hyperslab) -> Any:
        result = h5py.h5s.create_simple(shape, (UNLIMITED,) * len(shape))
        if hyperslab:
            result.select_hyperslab(*hyperslab)
        return result

    plist = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    plist.set_obj_track_times(False)
    for target, source, origin in maps:
        plist.set_virtual(space(target), b".", source.encode(), space(origin))
    h5py.h5d.create(file.id, path.encode(), h5py.h5t.STD_U8LE, space(()), dcpl=plist)


def box(start: tuple[int, ...], shape: tuple[int, ...]) -> Hyperslab:
    return start, (1, 1, 1), (1, 1, 1), shape


def doubling(file: Any, name: str, axes: list[int]) -> None:
    """Each level is the one below it twice, along the next axis."""
    shape, below = (1, 2, 2), "/leaf"
    for level, axis in enumerate(axes, 1):
        whole, second = box((0, 0, 0), shape), box(tuple(shape[i] * (i == axis) for i in range(3)), shape)
        shape = (shape[0] << (axis == 0), shape[1] << (axis == 1), shape[2] << (axis == 2))
        path = f"/{name}" if level == len(axes) else f"/levels/{name}_{level}"
        virtual(file, path, shape, [(whole, below, whole), (second, below, whole)])
        below = path


def unlimited(file: Any, name: str) -> None:
    """Each level takes the same pixels from the one below it twice, by two names."""
    below, part = "/leaf", ((0, 0, 0), (UNLIMITED, 1, 1), (1, 1, 1), (1, 2, 2))
    for level in range(1, 29):
        path = f"/{name}" if level == 28 else f"/levels/{name}_{level}"
        virtual(file, path, (1, 2, 3), [(part, below, part), (part, f"/.{below}", part)])
        below = path


def main() -> None:
    with h5py.File(Path(__file__).with_name("bombs.h5"), "w", libver="latest") as file:
        file.create_group("levels")
        file.create_dataset("leaf", (1, 2, 2), "u1")[...] = 1
        doubling(file, "doubled_frames", [0] * 24)
        doubling(file, "doubled_pixels", [1, 2] * 13)
        unlimited(file, "unlimited")
        dots = ((0, 0, 0), (1, 4096, 4096), (1, 4, 4), (1, 2, 2))
        virtual(file, "dotted", (1, 1 << 14, 1 << 14), [(dots, "/absent", dots)])
        file.create_dataset(
            "tiny_chunks", (1, 1 << 14, 1 << 14), "u1", chunks=(1, 1, 1), maxshape=(None,) * 3
        )
        file["tiny_chunks"][0, 0, 0] = 1


if __name__ == "__main__":
    main()
