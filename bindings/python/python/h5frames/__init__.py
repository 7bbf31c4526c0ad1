"""Reads detector frames from HDF5 files, and decodes only the part that you ask for.

`open` gives a scan's frames as one array-like `FrameStack`, wherever they are stored. `follow` gives them while
they are written. `File` reads any HDF5 file with h5py's idioms. `help(h5frames.Options)` lists the keywords.

    scan = h5frames.open("scan_master.h5")
    frames = scan.read(size=256, center="beam", dtype="float32")
    x = h5frames.File("scan_master.h5")["entry/sample/x"][:]
"""

from . import _h5frames
from ._batches import Batch, Batches
from ._dataset import Dataset
from ._errors import DataError, MissingDataError
from ._file import Datatype, ExternalLink, File, Group, HardLink, SoftLink
from ._open import follow, open
from ._options import Options
from ._records import Checkup, Fault, Geometry, Info
from ._stack import FrameStack
from ._types import Empty, Reference, RegionReference

__version__: str = _h5frames.VERSION

__all__ = [
    "Batch",
    "Batches",
    "Checkup",
    "DataError",
    "Dataset",
    "Datatype",
    "Empty",
    "ExternalLink",
    "Fault",
    "File",
    "FrameStack",
    "Geometry",
    "Group",
    "HardLink",
    "Info",
    "MissingDataError",
    "Options",
    "Reference",
    "RegionReference",
    "SoftLink",
    "follow",
    "open",
]
