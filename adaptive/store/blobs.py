"""Tables and arrays as bytes, in formats that run no code when read."""

import io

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
    sink = io.BytesIO()
    np.savez(sink, allow_pickle=False, **arrays)
    return sink.getvalue()


def unpack_arrays(blob: bytes) -> dict[str, np.ndarray]:
    with np.load(io.BytesIO(blob), allow_pickle=False) as arrays:
        return dict(arrays)
