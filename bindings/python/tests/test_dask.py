import h5frames
import h5py
import numpy as np
import pytest
from distributed import Client, LocalCluster
from helpers import PRESENT, same


def test_blocks_end_between_chunks(scan, frames):
    assert scan.to_dask(block_size=1).chunks == ((3, 3, 3, 3), (20,), (24,))
    assert scan.to_dask(block_size="1 B", frames="2:10", size=4).chunks == ((1, 3, 3, 1), (4,), (4,))
    assert scan.to_dask().numblocks == (1, 1, 1)


def test_only_the_blocks_that_are_needed_are_read(gappy, frames):
    lazy = h5frames.open(gappy).to_dask(block_size=1)
    same(lazy[6:].compute(), frames[6:])
    with pytest.raises(h5frames.MissingDataError):
        lazy.compute()


def test_skipping_and_sharding_happen_once(gappy, frames):
    lazy = h5frames.open(gappy, missing="skip").to_dask(block_size=1, shard=(0, 2))
    same(lazy.compute(), frames[PRESENT[:5]])


def test_a_rewritten_data_file_gives_another_name(tmp_path, frames):
    with h5py.File(tmp_path / "master.h5", "w") as file:
        file["entry/data/data"] = h5py.ExternalLink("a.h5", "data")
    names = set()
    for i in range(2):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            file["data"] = frames + i
        lazy = h5frames.open(tmp_path / "master.h5").to_dask()
        names.add(lazy.name)
        same(lazy.compute(), frames + i)
    assert len(names) == 2


def test_a_cluster_of_processes(fixtures, scan, frames, gappy):
    def opened():
        return h5frames._recipe._reopen.cache_info().misses

    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(processes=True, **settings) as cluster, Client(cluster) as client:
        eiger = h5frames.open(fixtures / "eiger/scan_master.h5")
        options = {"size": 64, "center": "auto", "dtype": "f4", "invalid": "nan"}
        same(eiger.to_dask(block_size=1, **options).compute(), eiger.read(**options))
        assert max(client.run(opened).values()) == 1
        lazy = scan.to_dask(block_size=1, mask=frames[0], invalid="zero")
        same(lazy.sum(0, np.uint64).compute(), frames.sum(0, "u8") * (frames[0] == 0))
        with pytest.raises(h5frames.MissingDataError, match="gappy.h5"):
            h5frames.open(gappy).to_dask().compute()
