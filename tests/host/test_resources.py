import pytest

from buildtool.host.resources import available

GIB = 1 << 30
VERSION_2 = {"proc/self/cgroup": "0::/job/step", "sys/fs/cgroup/job/step/memory.max": "max"}
VERSION_1 = {"proc/self/cgroup": "4:memory:/job\n3:cpu,cpuacct:/job"}


@pytest.mark.parametrize(
    ("files", "memory", "one_cpu"),
    [
        (VERSION_2, 64 * GIB, False),
        (
            VERSION_2
            | {
                "sys/fs/cgroup/job/memory.max": 4 * GIB,
                "sys/fs/cgroup/job/memory.stat": f"anon {GIB}\nfile {2 * GIB}",
                "sys/fs/cgroup/job/cpu.max": "50000 100000",
            },
            3 * GIB,
            True,
        ),
        (
            VERSION_1
            | {
                "sys/fs/cgroup/memory/job/memory.limit_in_bytes": 2 * GIB,
                "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us": 100000,
                "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us": 100000,
            },
            2 * GIB,
            True,
        ),
    ],
)
def test_the_tightest_limit_of_any_enclosing_group_counts(tmp_path, files, memory, one_cpu):
    unlimited = available(tmp_path).cpus
    for name, text in (files | {"proc/meminfo": f"MemAvailable: {64 << 20} kB"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert available(tmp_path) == (1 if one_cpu else unlimited, memory)
