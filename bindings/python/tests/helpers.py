import numpy as np

PRESENT = [0, 1, 2, 3, 6, 7, 8, 9, 10, 11]


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def is_decoded_in_place(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return type(array).__name__ == "Memory"
