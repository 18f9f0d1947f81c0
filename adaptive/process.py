"""Settings for the whole process, which a command or a worker may choose and a library may not."""

import atexit
import ctypes
import gc
import os
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def tune() -> None:
    """Call it before NumPy and Arrow are loaded."""
    # The engine runs whole models side by side, and BLAS's own threads would only fight them for the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # looking for them opens every installed package
    # Loading the libraries makes many objects and little garbage. Searching them, then and at exit, is wasted time.
    gc.set_threshold(400_000)
    atexit.register(gc.freeze)
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        # With one heap for all threads, sizes and libraries, each step of a review reuses what the last one freed.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        for option, value in {_ARENA_MAX: 1, _MMAP_MAX: 0, _TRIM_THRESHOLD: 128 << 20}.items():
            ctypes.CDLL(None).mallopt(option, value)
