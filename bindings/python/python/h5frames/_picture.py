"""A picture that shows itself in a notebook."""

from typing import Any


class Png(bytes):
    """The bytes of a PNG file."""

    def _repr_png_(self) -> bytes:
        return bytes(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Keeps IPython from storing every byte as text beside the picture."""
        printer.text(f"<PNG of {len(self)} bytes>")
