"""Tables and arrays as bytes, in formats that run no code when read."""

import numpy as np
import pandas as pd
import pyarrow as pa

_COMPRESSED = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
_PLAIN = pa.ipc.IpcWriteOptions(use_threads=False)
_WORTH_COMPRESSING = 200  # rows


def pack(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    options = _COMPRESSED if table.num_rows > _WORTH_COMPRESSING else _PLAIN
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def unpack(blob: bytes) -> pa.Table:
    return pa.ipc.open_stream(blob, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.table({str(name): pa.array(values, from_pandas=True) for name, values in frame.items()})


def pack_arrays(arrays: dict[str, np.ndarray]) -> bytes:
    """A row for each array. A posterior has dozens of small ones, for which `np.savez` is ten times slower."""
    values = [np.asarray(array) for array in arrays.values()]
    if any(array.dtype.hasobject for array in values):
        raise TypeError("arrays of Python objects cannot be stored")
    layout = {"name": list(arrays), "dtype": [a.dtype.str for a in values], "shape": [a.shape for a in values]}
    return pack(pa.table(layout | {"data": pa.array([array.tobytes() for array in values], pa.large_binary())}))


def unpack_arrays(blob: bytes) -> dict[str, np.ndarray]:
    return {
        row["name"]: np.ndarray(row["shape"], row["dtype"], bytearray(row["data"])) for row in unpack(blob).to_pylist()
    }
