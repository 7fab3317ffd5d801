"""Limiting BLAS to one thread when grnn-cli runs as a library in another program's process."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

_lock = threading.Lock()
_user_count = 0
_process_limit = ExitStack()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Thread-safe: the first thread to enter sets the limit, and the last to exit removes it."""
    global _user_count
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded before it can be limited)
    from threadpoolctl import threadpool_limits

    with _lock:
        if not _user_count:
            # Only the thread that set a limit can remove it, so a dedicated thread does both.
            executor = _process_limit.enter_context(ThreadPoolExecutor(1))
            limit = ExitStack()
            executor.submit(lambda: limit.enter_context(threadpool_limits(1, "blas"))).result()
            _process_limit.callback(lambda: executor.submit(limit.close).result())
        _user_count += 1
    try:
        with threadpool_limits(1, "blas"):  # some builds have a separate limit for each thread
            yield
    finally:
        with _lock:
            _user_count -= 1
            if not _user_count:
                _process_limit.close()
