"""URLs, through both clients: fsspec in Python, and the binary with the feature `remote` that H5FRAMES_REMOTE names.

Every S3 client gets a key and an endpoint on loopback, so that none looks for credentials elsewhere.
"""

import base64
import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import zipfile

import fsspec
import h5frames
import h5py
import numpy as np
import pytest
from servers import S3_KEY, S3_SECRET, http_server, s3_server

# Each data file holds eight frames of 128 KiB, so most of it lies beyond what the first request brings.
FRAMES = np.random.default_rng(5).integers(0, 60000, (24, 256, 256), "u2")
DATA = "entry/data/data"


def write(path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.create_dataset(DATA, data=frames, chunks=(1, *frames.shape[1:]))


def write_scan(folder):
    for number in range(3):
        write(folder / f"scan_data_{number + 1:06}.h5", FRAMES[8 * number : 8 * number + 8])
    with h5py.File(folder / "scan_master.h5", "w") as file:
        for number in (1, 2, 3):
            file[f"{DATA}_{number:06}"] = h5py.ExternalLink(f"scan_data_{number:06}.h5", DATA)
        file["entry/instrument/detector/detectorSpecific/nimages"] = 24
        file["entry/instrument/detector/detectorSpecific/ntrigger"] = 1
        file["entry/instrument/detector/beam_center_x"] = 100.0
        file["entry/instrument/detector/beam_center_y"] = 120.0


def write_link(path, target):
    with h5py.File(path, "w") as file:
        file[DATA] = h5py.ExternalLink(target, DATA)


class Python:
    options = None

    def use_s3(self, endpoint, secret=S3_SECRET):
        pytest.importorskip("s3fs")
        self.options = {"key": S3_KEY, "secret": secret, "endpoint_url": endpoint}

    def read(self, *sources, frames=None, mask=None, **keywords):
        scan = h5frames.open(sources, storage_options=self.options, **keywords)
        return scan.read(frames=frames, mask=mask, invalid="zero" if mask else None)

    def info(self, source):
        return h5frames.open(source, storage_options=self.options).info

    def headings(self, source, extra):
        return list(h5frames.open(source).stats(with_=extra))

    def command(self, source):
        return [sys.executable, "-c", f"import h5frames; h5frames.open({source!r}).read()"]


class Binary:
    def __init__(self, folder):
        self.program = os.environ.get("H5FRAMES_REMOTE") or pytest.skip("H5FRAMES_REMOTE is not set")
        self.output = folder / "output.npy"
        self.environment = {}

    def use_s3(self, endpoint, secret=S3_SECRET):
        self.environment = {
            "AWS_ACCESS_KEY_ID": S3_KEY,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_ENDPOINT_URL": endpoint,
        }

    def run(self, *arguments):
        done = subprocess.run(
            [self.program, *arguments], capture_output=True, text=True, check=False, env=self.environment
        )
        assert "panicked" not in done.stderr
        if done.returncode:
            raise OSError(done.stderr)
        return done.stdout

    def read(self, *sources, **keywords):
        if "mask" in keywords:
            keywords["invalid"] = "zero"
        self.output.unlink(missing_ok=True)
        self.run(
            "read", *sources, "-o", self.output, *(f"--{name}={text}" for name, text in keywords.items())
        )
        return np.load(self.output)

    def info(self, source):
        return json.loads(self.run("info", source, "--json"))

    def headings(self, source, extra):
        return self.run("stats", source, "--with", extra).splitlines()[0].split(",")

    def command(self, source):
        return [self.program, "read", source, "-o", self.output]


@pytest.fixture(params=["python", "binary"])
def client(request, tmp_path):
    return Python() if request.param == "python" else Binary(tmp_path)


@pytest.fixture
def server(tmp_path):
    write_scan(tmp_path / "served/run")
    with http_server(tmp_path / "served") as server:
        server.master = f"{server.url}/run/scan_master.h5"
        server.first = f"{server.url}/run/scan_data_000001.h5"
        yield server


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    write_scan(folder / "bucket/run")
    with s3_server(folder) as endpoint:
        yield folder / "bucket", endpoint


def test_a_scan_takes_few_requests_and_no_byte_twice(client, server):
    assert np.array_equal(client.read(server.master), FRAMES)
    stored = sum(path.stat().st_size for path in (server.folder / "run").iterdir())
    assert sum(request.sent for request in server.requests) <= stored
    # The master takes one request, and each data file one for its start and one or two for the rest.
    assert len(server.requests) <= 10


def test_one_frame_fetches_little(client, server):
    write(server.folder / "long.h5", np.tile(FRAMES, (4, 1, 1)))
    assert np.array_equal(client.read(f"{server.url}/long.h5::/{DATA}", frames="30:31"), FRAMES[6:7])
    assert len(server.requests) <= 4
    assert sum(request.sent for request in server.requests) < 1 << 20


def test_lists_mix_urls_and_paths(client, server):
    local = str(server.folder / "run/scan_data_000002.h5")
    assert np.array_equal(client.read(server.first, local), FRAMES[:16])


def test_a_mask_may_be_at_a_url_or_on_disk(client, server):
    mask = FRAMES[0] % 2 == 0
    np.save(server.folder / "mask.npy", mask)
    with h5py.File(server.folder / "mask.h5", "w") as file:
        file["mask"] = mask.astype("u1")
    for source in (server.first, str(server.folder / "run/scan_data_000001.h5")):
        for name in (
            f"{server.url}/mask.h5::/mask",
            f"{server.url}/mask.npy?a=b",
            f"{server.folder}/mask.h5::/mask",
        ):
            assert np.array_equal(client.read(source, mask=name), np.where(mask, 0, FRAMES[:8]))


def test_a_scan_on_disk_takes_columns_and_weights_from_urls(server):
    weights, norm = FRAMES[0] % 2 == 0, np.full((256, 256), 2.0)
    np.save(server.folder / "weights.npy", weights)
    np.save(server.folder / "norm.npy", norm)
    with h5py.File(server.folder / "motors.h5", "w") as file:
        file["x"] = np.arange(24) / 4
    scan = h5frames.open(server.folder / "run/scan_master.h5", scan_shape=(4, 6))

    column = f"{server.url}/motors.h5::/x"
    assert np.array_equal(scan.stats(with_=iter([column]))[column], np.arange(24).reshape(4, 6) / 4)

    means = FRAMES[:, weights].mean(axis=1).reshape(4, 6, 1)
    for lazy in (False, True):
        assert np.allclose(scan.project(f"{server.url}/weights.npy", op="mean", lazy=lazy), means)
        assert np.allclose(
            scan.project(weights, op="mean", norm=f"{server.url}/norm.npy", lazy=lazy), means / 2
        )


def test_following_takes_storage_options_and_limits(server):
    batches = h5frames.follow(server.master, 24, storage_options={"headers": {"X-Token": "secret"}})
    assert np.array_equal(np.concatenate(list(batches)), FRAMES)
    assert {request.headers.get("x-token") for request in server.requests} == {"secret"}
    with pytest.raises(h5frames.DataError, match="frame_pixels"):
        next(h5frames.follow(server.master, 24, timeout=0, limit={"frame_pixels": 100}))


def test_only_not_found_is_missing(client, server):
    server.fault = lambda request: 404 if "000002" in request.name else None
    assert client.info(server.master)["missing_frames"] == 8
    assert np.array_equal(client.read(server.master, missing="skip"), np.delete(FRAMES, np.s_[8:16], 0))
    for status in (403, 503):
        server.fault = lambda request, status=status: status if "000002" in request.name else None
        with pytest.raises(OSError, match=f"scan_data_000002.h5.*{status}") as raised:
            client.read(server.master, missing="skip")
        assert not isinstance(raised.value, FileNotFoundError | h5frames.MissingDataError)


@pytest.mark.parametrize("fault", [503, "drop"])
def test_a_passing_failure_is_retried(client, server, fault):
    def fail_twice(request):
        same = [
            other
            for other in server.requests
            if (other.target, other.start) == (request.target, request.start)
        ]
        return fault if len(same) <= 2 else None

    server.fault = fail_twice
    assert np.array_equal(client.read(server.first), FRAMES[:8])


def test_retries_end(client, server):
    server.fault = lambda request: "drop"
    with pytest.raises(OSError, match="scan_data_000001.h5"):
        client.read(server.first)
    assert len(server.requests) == 4


@pytest.mark.parametrize("quirk", ["short", "status 200"])
def test_unusual_answers_that_name_their_range_are_used(client, server, quirk):
    server.fault = lambda request: quirk
    assert np.array_equal(client.read(server.first), FRAMES[:8])


@pytest.mark.parametrize("fault", ["whole", "other range"])
def test_a_server_that_ignores_ranges_serves_only_small_files(client, server, fault):
    write(server.folder / "small.h5", FRAMES[:1])
    server.fault = lambda request: fault
    assert np.array_equal(client.read(f"{server.url}/small.h5"), FRAMES[:1])
    with pytest.raises(OSError, match="range"):
        client.read(server.first)


@pytest.mark.parametrize("change", ["replace", "remove"])
def test_a_file_that_changes_in_mid_read_is_an_error(client, server, change):
    path = server.folder / "run/scan_data_000001.h5"
    write(server.folder / "other.h5", FRAMES[8:16])

    def change_after_the_first(request):
        if len(server.requests) == 2:
            (server.folder / "other.h5").replace(path) if change == "replace" else path.unlink()

    server.fault = change_after_the_first
    with pytest.raises(OSError, match="changed" if change == "replace" else "no such file") as raised:
        client.read(server.first, missing="fill")
    assert not isinstance(raised.value, FileNotFoundError)


def test_secrets_reach_the_server_and_no_message(client, server):
    url = server.master.replace("://", "://me:hidden1@") + "?token=hidden2%2F"
    assert np.array_equal(client.read(url), FRAMES)
    for request in server.requests:
        assert request.target.endswith("?token=hidden2%2F")
        assert request.headers["authorization"] == "Basic " + base64.b64encode(b"me:hidden1").decode()
    server.fault = lambda request: 404 if "000002" in request.name else None
    assert "hidden" not in json.dumps(client.info(url))
    for fault in (404, 403, "drop"):
        server.fault = lambda request, fault=fault: fault if "000002" in request.name else None
        with pytest.raises(OSError, match="scan_data_000002") as raised:
            client.read(url)
        assert "hidden" not in str(raised.value)


def test_a_column_is_named_without_secrets(client, server):
    with h5py.File(server.folder / "x.h5", "w") as file:
        file["x"] = np.arange(8)
    headings = client.headings(server.first, f"{server.url}/x.h5?hidden::/x")
    assert headings[-1] == f"{server.url}/x.h5::/x"


def test_urls_that_differ_in_their_query_are_two_files(client, server):
    def choose(request):
        request.target = f"/run/scan_data_00000{request.target[-1]}.h5"

    server.fault = choose
    assert np.array_equal(client.read(f"{server.url}/get?id=1", f"{server.url}/get?id=2"), FRAMES[:16])


def test_links_stay_beneath_the_folder(client, server):
    outside = server.folder / "outside.h5"
    write(outside, FRAMES[:1])
    climbing = [
        "../outside.h5",
        "%2e%2e/outside.h5",
        "..%2Foutside.h5",
        "..\\outside.h5",
        "a/../../outside.h5",
    ]
    for target in [*climbing, f"{server.url}/outside.h5", str(outside), "scan_data_000001.h5?x=1"]:
        write_link(server.folder / "run/link.h5", target)
        with pytest.raises((OSError, KeyError)):
            client.read(f"{server.url}/run/link.h5::/{DATA}")
    for request in server.requests:
        assert request.name.startswith("run/")
        assert ".." not in request.name and "?" not in request.target


def test_links_may_have_odd_names_and_be_allowed_further(client, server):
    write(server.folder / "run/in side/a%20#é?.h5", FRAMES[:1])
    write(server.folder / "raw/data.h5", FRAMES[1:2])
    link = f"{server.url}/run/link.h5"
    write_link(server.folder / "run/link.h5", "in side/a%20#é?.h5")
    assert np.array_equal(client.read(link), FRAMES[:1])
    write_link(server.folder / "run/link.h5", "/from/the/beamline/scan_data_000002.h5")
    assert np.array_equal(client.read(link), FRAMES[8:16])
    write_link(server.folder / "run/link.h5", "../raw/data.h5")
    assert np.array_equal(client.read(link, allow=f"{server.url}/raw"), FRAMES[1:2])


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
@pytest.mark.parametrize("stage", ["master", "data files", "frames"])
def test_ctrl_c_ends_a_wait_for_a_silent_server(client, server, stage):
    hangs = {
        "master": lambda request: True,
        "data files": lambda request: "000001" not in request.name and "master" not in request.name,
        "frames": lambda request: request.start > 0,
    }[stage]
    server.fault = lambda request: "hang" if hangs(request) else None
    # A shell starts its background jobs with SIGINT ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(client.command(server.master), stderr=subprocess.DEVNULL) as process:
        try:
            assert server.is_hanging.wait(60)
            process.send_signal(signal.SIGINT)
            # This is well short of the 30 seconds after which a client gives up by itself.
            assert process.wait(10) in (-signal.SIGINT, 130)
        finally:
            signal.signal(signal.SIGINT, inherited)
            process.kill()


def test_s3(client, s3):
    bucket, endpoint = s3
    client.use_s3(endpoint)
    assert np.array_equal(client.read("s3://bucket/run/scan_master.h5"), FRAMES)
    assert np.array_equal(client.read(f"s3://bucket/r*/scan_data_*.h5::/{DATA}"), FRAMES)
    assert np.array_equal(client.read("s3://bucket/*/scan_master.h5"), FRAMES)
    write(bucket / "odd/a [1]+%é.h5", FRAMES[:1])
    write_link(bucket / "odd/link.h5", "a [1]+%é.h5")
    for name in ("link.h5", "a [1]+%é.h5"):
        assert np.array_equal(client.read(f"s3://bucket/odd/{name}"), FRAMES[:1])
    with pytest.raises((OSError, ValueError), match="would come twice"):
        client.read("s3://bucket/odd/*.h5")
    for absent in ("absent.h5", "absent*.h5"):
        with pytest.raises(OSError, match="no such file|no file"):
            client.read(f"s3://bucket/run/{absent}")


def test_s3_with_the_wrong_secret_is_not_a_missing_file(client, s3):
    client.use_s3(s3[1], "hidden-and-wrong")
    with pytest.raises(OSError) as raised:
        client.read("s3://bucket/run/scan_master.h5")
    assert "no such file" not in str(raised.value) and "hidden" not in str(raised.value)


def test_google_cloud_storage(server, tmp_path):
    """Its ranges are plain HTTP. This key needs no token, and names the server."""
    binary = Binary(tmp_path)
    key = {"gcs_base_url": server.url, "disable_oauth": True}
    key |= {"client_email": "", "private_key": "", "private_key_id": ""}
    binary.environment = {"GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(key)}
    assert np.array_equal(binary.read("gs://run/scan_master.h5"), FRAMES)


def test_the_binary_refuses_what_it_cannot_do(server, tmp_path):
    binary = Binary(tmp_path)
    for arguments, reason in [
        ([server.master, "--sandbox"], "--sandbox"),
        ([f"simplecache::{server.master}"], "http, https, s3 or gs"),
        (["other://scan.h5"], "http, https, s3 or gs"),
    ]:
        with pytest.raises(OSError, match=reason):
            binary.run("info", *arguments)
    assert not server.requests
    with pytest.raises(OSError, match="cannot list"):
        binary.info(f"{server.url}/run/*.h5")


@pytest.mark.parametrize("fault", [503, "drop", "whole", "replace"])
def test_faults_of_an_s3_server(client, server, fault):
    """The HTTP server stands in for S3, whose reads are the same but for their signature."""

    def fail_once(request):
        if request.start == 0 or server.has_failed:
            return None
        server.has_failed = fault != "whole"
        if fault == "replace":
            write(server.folder / request.name, FRAMES[8:16])
        return fault

    client.use_s3(server.url)
    server.has_failed = False
    server.fault = fail_once
    if fault in (503, "drop"):
        assert np.array_equal(client.read("s3://run/scan_data_000001.h5"), FRAMES[:8])
        assert server.has_failed
    else:
        with pytest.raises(OSError, match="changed" if fault == "replace" else "range|Requested"):
            client.read("s3://run/scan_data_000001.h5")


def test_python_notices_a_replaced_s3_object(s3):
    bucket, endpoint = s3
    client = Python()
    client.use_s3(endpoint)
    write(bucket / "changing.h5", FRAMES)
    scan = h5frames.open("s3://bucket/changing.h5", storage_options=client.options)
    assert np.array_equal(pickle.loads(pickle.dumps(scan))[3], FRAMES[3])
    write(bucket / "changing.h5", FRAMES[::-1])
    with pytest.raises(h5frames.DataError, match="changed"):
        scan[20]


def test_python_exceptions(server):
    with pytest.raises(FileNotFoundError):
        h5frames.open(f"{server.url}/absent.h5")
    server.fault = lambda request: 403
    with pytest.raises(PermissionError):
        h5frames.File(server.master)


def test_storage_options_go_with_a_pickle_but_not_into_a_repr(server):
    server.fault = lambda request: None if request.headers.get("x-key") == "hidden1" else 403
    options = {"headers": {"X-Key": "hidden1"}}
    scan = h5frames.open(server.master + "?hidden2", storage_options=options)
    assert np.array_equal(pickle.loads(pickle.dumps(scan))[5:12], FRAMES[5:12])
    with h5frames.File(server.master + "?hidden2", storage_options=options) as file:
        assert np.array_equal(file[f"{DATA}_000002"][3], FRAMES[11])
        assert file[f"{DATA}_000002"].file.filename == f"{server.url}/run/scan_data_000002.h5"
        assert "hidden" not in repr(scan) + repr(file)
        with pytest.raises(ValueError, match="URL"):
            h5frames.open(file)


def test_chains_patterns_and_other_file_systems(server, tmp_path):
    with zipfile.ZipFile(server.folder / "all.zip", "w") as archive:
        for path in (server.folder / "run").iterdir():
            archive.write(path, path.name)
            fsspec.filesystem("memory").pipe(f"/{tmp_path.name}/{path.name}", path.read_bytes())
    for url in [
        f"zip://scan_master.h5::{server.url}/all.zip",
        f"zip://scan_data_*.h5::{server.folder}/all.zip::/{DATA}",
        f"simplecache::{server.master}",
        f"{server.url}/run/scan_data_*.h5",
        f"memory://{tmp_path.name}/scan_master.h5",
        f"file://{server.folder}/run/scan_master.h5",
    ]:
        assert np.array_equal(h5frames.open(url).read(), FRAMES), url


def test_a_failure_behind_a_chain_is_not_a_missing_file(server):
    server.fault = lambda request: 403 if "000002" in request.name else None
    with pytest.raises(PermissionError) as raised:
        h5frames.open(f"simplecache::{server.master}?hidden", missing="fill").read()
    assert "hidden" not in str(raised.value)


def test_batches_and_dask(server):
    scan = h5frames.open(server.master)
    assert np.array_equal(np.concatenate(list(scan.batches(5))), FRAMES)
    assert np.array_equal(
        scan.to_dask(block_size="1 MiB").compute(scheduler="processes", num_workers=2), FRAMES
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_has_connections_of_its_own(server):
    scan = h5frames.open(server.master)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not np.array_equal(scan.read(), FRAMES)), daemon=True
    )
    child.start()
    assert np.array_equal(scan.read(), FRAMES)
    child.join(60)
    assert child.exitcode == 0


def test_a_failure_at_any_request_is_never_a_wrong_value_and_never_lasts(server):
    def everything(scan):
        return scan.read(size=16, center="beam").tobytes(), scan.info["missing_frames"]

    right = everything(h5frames.open(server.master, missing="fill"))
    for failing in range(1, len(server.requests) + 1):
        server.requests.clear()
        server.fault = lambda request, failing=failing: 403 if len(server.requests) == failing else None
        scan = None
        try:
            scan = h5frames.open(server.master, missing="fill")
            assert everything(scan) == right
        except PermissionError:
            assert scan is None or everything(scan) == right


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
@pytest.mark.parametrize("read", [lambda scan: scan.read(), lambda scan: next(scan.batches(24))])
def test_a_stack_works_again_after_ctrl_c(server, read):
    def interrupt_once(request):
        if not server.is_hanging.is_set():
            server.is_hanging.set()
            os.kill(os.getpid(), signal.SIGINT)
        return "hang"

    scan = h5frames.open(server.master)
    server.fault = interrupt_once
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        read(scan)
    signal.signal(signal.SIGINT, inherited)
    server.fault = lambda request: None
    assert np.array_equal(read(scan), FRAMES)


@pytest.mark.parametrize("fault", [None, "hang"])
def test_the_interpreter_exits_while_batches_are_fetched(server, fault):
    server.fault = lambda request: fault if "000002" in request.name and request.start > 0 else None
    program = f"import h5frames; batches = h5frames.open({server.master!r}).batches(4); next(batches)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False, timeout=25)
    assert (done.returncode, done.stderr) == (0, b"")
