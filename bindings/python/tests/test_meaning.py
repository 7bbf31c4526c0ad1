"""Axes, roles, masks and markers, in Python's words."""

import pickle

import h5frames
import h5py
import numpy as np
import pytest
from helpers import same


def test_axes_given_by_hand(path, frames):
    scan = h5frames.open(path, axes="xyf")
    same(scan[:], frames.transpose(2, 1, 0))
    same(pickle.loads(pickle.dumps(scan))[3, 2:9], frames[:, 2:9, 3].T)
    assert (scan.info["axes"], scan.info["dataset"]) == ("xyf", "/entry/data/data")
    with pytest.raises(ValueError, match="axes="):
        h5frames.open(path, axes="fcyx")


def test_darks_in_a_dataset_of_their_own(fixtures):
    scan = h5frames.open(name := fixtures / "meaning/exchange.h5")
    with h5py.File(name) as file:
        darks, flat = file["exchange/data_dark"][:], file["exchange/data_white"][:]
    assert scan.info["roles"] == {"projections": 5, "darks": 3, "flats": 1}
    same(scan.read(frames="darks"), darks)
    same(scan.read(frames="flats"), flat[None])
    same(scan.to_dask(frames="darks").compute(), darks)
    same(scan.to_dask(frames="flats").compute(), flat[None])
    same(scan.sum(frames="darks"), darks.sum(0, "u8"))


def test_projections_keep_their_numbers(fixtures):
    scan = h5frames.open(fixtures / "meaning/nexus/tomo.nxs", "entry")
    assert list(scan.stats(frames="projections")["frame"]) == [3, 4, 6, 7]
    same(scan.to_dask(frames="projections").compute(), scan[[3, 4, 6, 7]])


def test_a_mask_for_each_frame(scan, frames):
    mask = frames % 3 == 1
    same(scan.read(frames=[7, 2], mask=mask, invalid="zero"), np.where(mask, 0, frames)[[7, 2]])
    same(scan.to_dask(mask=mask, invalid="zero").compute(), np.where(mask, 0, frames))


def test_an_ambiguous_maximum_asks_in_keywords(fixtures):
    scan = h5frames.open(fixtures / "meaning/gaps.h5", "lone_bitshuffle")
    with pytest.raises(ValueError, match="markers="):
        scan.sum()
    same(scan.sum(markers=False), scan[:].sum(0, "u8"))


def test_overloads_can_be_kept(fixtures):
    scan = h5frames.open(fixtures / "meaning/extremes.h5", "limits")
    assert scan.read(invalid="zero").max() == 300
    assert scan.read(invalid="zero", keep_overloads=True).max() == 301
