"""Parallel maps over threads, or over a Dask cluster.

The division into tasks does not depend on the number of workers, and BLAS uses one thread, so a
result does not depend on where it was computed.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any

from grnn_cli import __version__, progress
from grnn_cli.blas import limit_blas_threads
from grnn_cli.diagnostics import collect_warnings, emit_warnings
from grnn_cli.errors import ComputationError, InputError

CLUSTER_TIMEOUT = 10  # seconds to wait for a scheduler, or for it to have a worker

_idle_cores: ContextVar[threading.Semaphore | None] = ContextVar("idle_cores", default=None)
_cluster: ContextVar[Any] = ContextVar("cluster", default=None)


def count_usable_cores() -> int:
    return os.process_cpu_count() or 1


@contextmanager
def use_workers(jobs: int | None = None, cluster: str | None = None) -> Iterator[None]:
    """Let `parallel_map` use `jobs` cores, and `distributed_map` the scheduler at `cluster`."""
    with ExitStack() as stack:
        if os.environ.get("OPENBLAS_NUM_THREADS") != "1":  # the command line sets it at startup
            stack.enter_context(limit_blas_threads())
        idle_cores = threading.Semaphore((jobs or count_usable_cores()) - 1)
        stack.enter_context(_idle_cores.set(idle_cores))
        if cluster:
            client = stack.enter_context(_connect(cluster))
            stack.enter_context(_cluster.set(client))
        yield


def parallel_map[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item], label: str | None = None
) -> list[Output]:
    """Return `function` of each item, in order. With a `label`, progress is reported.

    Calls may be nested: an idle core joins any call that has tasks left. If tasks fail, the
    exception of the first is raised.
    """
    tasks = deque(enumerate(items))
    listener = progress if label else progress.ProgressListener()
    with listener.track_task(label or "", len(tasks)) as advance:
        outputs = _WorkerGroup(partial(_run_task, function), tasks, advance).run()
    return _merge_task_outputs(outputs)


def _run_task[Item, Output](
    function: Callable[[Item], Output], item: Item
) -> tuple[Output, list[str]]:
    """Return the task's result and the warnings that it emitted."""
    with collect_warnings() as warnings:
        return function(item), warnings


def _merge_task_outputs[Output](outputs: list[tuple[Output, list[str]]]) -> list[Output]:
    """Return the results. Warnings are emitted in task order, independent of the scheduling."""
    for _, warnings in outputs:
        emit_warnings(warnings)
    return [result for result, _ in outputs]


class _WorkerGroup:
    """The threads of one `parallel_map`. Each holds a core; the first is the calling thread."""

    def __init__(
        self,
        function: Callable[[Any], Any],
        tasks: deque[tuple[int, Any]],
        advance: progress.Advance,
    ) -> None:
        self._function = function
        self._tasks = tasks
        self._advance = advance
        self._results: list[Any] = [None] * len(tasks)
        self._errors: dict[int, Exception] = {}
        self._idle_cores = _idle_cores.get() or threading.Semaphore(0)
        self._lock = threading.Lock()
        self._finished = threading.Event()
        self._thread_count = 1

    def run(self) -> list[Any]:
        try:
            self._run_tasks()
            self._finished.wait()
        finally:
            with self._lock:
                self._tasks.clear()
        if self._errors:
            raise self._errors[min(self._errors)]
        return self._results

    def _run_tasks(self) -> None:
        while task := self._take_task():
            index, item = task
            try:
                self._results[index] = self._function(item)
                self._advance()
            except Exception as error:
                self._errors[index] = error

    def _take_task(self) -> tuple[int, Any] | None:
        """Return the next task, and start another thread if a core is idle and tasks remain."""
        with self._lock:
            if self._errors or not self._tasks:
                self._thread_count -= 1
                if self._thread_count:
                    self._idle_cores.release()
                else:  # the last thread passes its core to the caller
                    self._finished.set()
                return None
            if len(self._tasks) > 1 and self._idle_cores.acquire(blocking=False):
                self._thread_count += 1
                threading.Thread(
                    target=self._run_tasks, context=copy_context(), daemon=True
                ).start()
            return self._tasks.popleft()


def distributed_map[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item], label: str | None = None
) -> list[Output]:
    """Like `parallel_map`, but on the cluster if there is one. The tasks must be picklable."""
    client = _cluster.get()
    if client is None:
        return parallel_map(function, items, label)
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    futures = [client.submit(partial(_run_on_worker, function, item), pure=False) for item in items]
    try:
        with progress.track_task(label or "Cluster", len(futures)) as advance:
            for future in futures:
                while not future.done():
                    try:
                        future.exception(timeout=1)  # waits, with no default client
                    except TimeoutError:
                        client.wait_for_workers(1, timeout=CLUSTER_TIMEOUT)
                advance()
        _check_versions(client)  # a worker may have joined since
        return _merge_task_outputs(client.gather(futures))
    except (KilledWorker, CancelledError, OSError) as error:
        raise ComputationError(f"The cluster stopped answering: {error}") from error


def _run_on_worker[Item, Output](
    function: Callable[[Item], Output], item: Item
) -> tuple[Output, list[str]]:
    with use_workers(jobs=1):
        return _run_task(function, item)


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--cluster needs Dask: install grnn-cli with its [cluster] extra."
        ) from None
    with ExitStack() as stack:
        try:
            client = Client(address, timeout=CLUSTER_TIMEOUT, set_as_default=False)
            stack.enter_context(client).wait_for_workers(1, timeout=CLUSTER_TIMEOUT)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler with a worker answers at {address}. Start `dask scheduler` "
                "and `dask worker ADDRESS`, or remove --cluster."
            ) from error
        _check_versions(client)
        yield client


def _check_versions(client: Any) -> None:
    """Raise an InputError if the cluster has another version, whose results could differ."""

    # A nested function is pickled by value, so it also runs where the package is not installed.
    def get_version() -> str:
        try:
            return f"grnn-cli {__import__('grnn_cli').__version__}"
        except ImportError, AttributeError:
            return "no grnn-cli"

    worker_versions = client.run(get_version, on_error="ignore")  # a dead worker gets no tasks
    versions = {f"worker {address}": version for address, version in worker_versions.items()}
    versions["scheduler"] = client.run_on_scheduler(get_version)  # it unpickles the tasks too
    for process, version in versions.items():
        if version != f"grnn-cli {__version__}":
            raise InputError(
                f"The Dask {process} has {version}, and this is grnn-cli {__version__}. "
                "Install the same version there, and start it again."
            )
