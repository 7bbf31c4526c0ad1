import numpy as np

PRESENT = [0, 1, 2, 3, 6, 7, 8, 9, 10, 11]


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def is_decoded_in_place(array):
    """Whether its memory is the library's, or the plain bytes that the library had NumPy allocate."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return type(array.base).__name__ == "Memory" or (array.dtype, array.ndim) == (np.uint8, 1)
