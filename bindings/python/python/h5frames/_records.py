"""The records that describe a stack."""

from dataclasses import dataclass
from typing import Literal, TypedDict


@dataclass(frozen=True)
class Geometry:
    """Where the detector stands. Pairs are (row, column), and what the file does not say is None."""

    beam_center: tuple[float, float] | None
    distance_m: float | None
    wavelength_m: float | None
    pixel_size_m: tuple[float, float] | None


class Fault(TypedDict):
    """The frames from `start` up to `stop`, which cannot be read for one reason."""

    start: int
    stop: int
    kind: Literal["missing", "damaged", "unreadable"]
    file: str | None
    cause: str


class Checkup(list[Fault]):
    """The frames that are missing or damaged, so it is empty for a sound scan.

    `blank` has the frames that hold nothing but the fill value. They may never have been written, or be dark.
    """

    def __init__(self, faults: list[Fault], blank: list[range]) -> None:
        super().__init__(faults)
        self.blank = blank


class Origin(TypedDict):
    """The dataset that holds the frames from `start` up to `stop`."""

    file: str
    dataset: str
    start: int
    stop: int


class MaskInfo(TypedDict, total=False):
    """Where the first mask is and how many pixels it flags, or why it cannot be read."""

    dataset: str
    flagged_pixels: int
    error: str


class FileMask(TypedDict):
    """One of the file's masks. `rule` says which values flag a pixel, and the count is of the first frame."""

    file: str
    dataset: str
    rule: str
    per_frame: bool
    flagged_pixels: int


class RoleCounts(TypedDict, total=False):
    """How many frames were taken for each purpose, or why that cannot be read."""

    projections: int
    darks: int
    flats: int
    error: str


class Info(TypedDict):
    """What `h5frames info --json` prints."""

    frames: int
    missing_frames: int
    planned_frames: int | None
    frame_shape: tuple[int, int]
    dtype: str
    dataset: str
    dataset_reason: str
    axes: str
    axes_reason: str
    scan_shape: list[int] | None
    roles: RoleCounts | None
    codecs: list[str]
    stored_bytes: int
    compression_ratio: float | None
    channel: str | None
    channels: list[str] | None
    beam_center: tuple[float, float] | None
    distance_m: float | None
    wavelength_m: float | None
    pixel_size_m: tuple[float, float] | None
    mask: MaskInfo | None
    masks: list[FileMask]
    markers: str
    sources: list[Origin]
    missing: list[Fault]
