import os
import sys

import pytest

from apps.launcher import sizing


@pytest.mark.parametrize(
    ("cores", "free_connections", "expected"),
    [(0.5, 390, 1), (2, 390, 1), (3, 390, 1), (6, 390, 3), (64, 390, 4), (64, 100, 2), (64, 10, 1)],
)
def test_the_processes_suit_the_cores_and_the_database(cores, free_connections, expected):
    assert sizing.of_each(cores, free_connections) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="Control groups are Linux's.")
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"slice/unit/cpu.max": "max 100000", "slice/cpu.max": "50000 100000"}, 0.5),
        ({"cpu/cpu.cfs_quota_us": "25000", "cpu/cpu.cfs_period_us": "100000"}, 0.25),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_quota_of_processor_time_counts_as_fewer_cores(tmp_path, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": "0::/slice/unit\n"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert sizing.usable_cores(tmp_path) == (expected or len(os.sched_getaffinity(0)))
