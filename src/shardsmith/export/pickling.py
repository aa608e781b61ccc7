"""Pickles put together from opcodes, for the layouts that are pickles. `pickletools` documents each opcode.

`pickle.dumps` would need a Python object for every id, and the library of every class that a file names. This needs
neither, and a file's bytes do not change with those libraries' versions.
"""

import pickle
import struct

import numpy as np

from shardsmith.core.ragged import Ragged

START = pickle.PROTO + b"\2"
OPEN_LIST, CLOSE_LIST = pickle.EMPTY_LIST + pickle.MARK, pickle.APPENDS


def integer(value: int) -> bytes:
    return pickle.LONG1 + struct.pack("<Bq", 8, value)


def text(value: str) -> bytes:
    encoded = value.encode()
    return pickle.BINUNICODE + struct.pack("<I", len(encoded)) + encoded


def tuple_of(*items: bytes) -> bytes:
    return pickle.MARK + b"".join(items) + pickle.TUPLE


def imported(module: str, name: str) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def call(function: bytes, *arguments: bytes) -> bytes:
    return function + tuple_of(*arguments) + pickle.REDUCE


def int_lists(rows: Ragged, id_type: np.dtype) -> memoryview:
    """A list of ints for each row. They go between `OPEN_LIST` and `CLOSE_LIST`."""
    opcode, value_type = (pickle.BININT2, "<u2") if id_type.itemsize == 2 else (pickle.BININT, "<i4")
    ints = np.empty(len(rows.values), [("opcode", "u1"), ("value", value_type)])
    ints["opcode"], ints["value"] = opcode[0], rows.values
    row_bytes = Ragged(ints.view(np.uint8), rows.offsets * ints.itemsize)
    return row_bytes.wrap(list(OPEN_LIST), list(CLOSE_LIST)).values.data
