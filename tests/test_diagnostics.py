import threading

from grnn_cli import parallel
from grnn_cli.diagnostics import collect_warnings, get_warnings, suppress_warnings, warn


def test_collector_keeps_distinct_messages_in_order():
    with collect_warnings() as messages:
        for message in "b", "a", "b":
            warn(message)
        assert get_warnings() == ["b", "a"]
    warn("discarded")
    assert messages == ["b", "a"]
    assert get_warnings() == []


def test_nested_blocks_hide_their_warnings(warnings):
    with collect_warnings() as inner:
        warn("inner")
    with suppress_warnings():
        warn("suppressed")
    warn("outer")
    assert inner == ["inner"]
    assert warnings == ["outer"]


def test_parallel_tasks_warn_in_task_order(warnings):
    second_has_warned = threading.Event()

    def run_task(index):
        if index == 0:
            assert second_has_warned.wait(timeout=10)
        warn(str(index))
        second_has_warned.set()

    with parallel.use_workers(jobs=2):
        parallel.parallel_map(run_task, range(2))
    assert warnings == ["0", "1"]


def test_concurrent_collectors_are_isolated():
    barrier = threading.Barrier(2, timeout=10)
    results = {}

    def collect_one(name):
        with collect_warnings() as results[name]:
            barrier.wait()
            warn(name)
            barrier.wait()

    threads = [threading.Thread(target=collect_one, args=(name,)) for name in "ab"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {"a": ["a"], "b": ["b"]}
