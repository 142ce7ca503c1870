import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from aosolve.jit import cache
from aosolve.simplify import tabulate

COUNT = [
    sys.executable,
    "-m",
    "aosolve",
    "count",
    str(Path(__file__).parents[2] / "instances/map.csp"),
    "--format",
    "mcc",
]


def test_a_kernel_refuses_an_array_of_another_layout():
    sizes, start = np.array([2, 3], np.int32), np.array([0, 2])
    assert tabulate.dense_sizes(sizes, start, np.array([0, 1], np.int32)) == [6]
    for var in (np.array([0, 1], np.int64), np.array([0, 0, 1, 1], np.int32)[::2]):
        with pytest.raises(TypeError):
            tabulate.dense_sizes(sizes, start, var)


@pytest.mark.parametrize("linker", [True, False])
def test_first_runs_started_together_share_one_build(tmp_path, linker):
    """The object files are copied in, so that only the linking is left to do."""
    cache.finder()
    for compiled in Path(cache.folder()).glob("*.o"):
        shutil.copy(compiled, tmp_path)
    environment = os.environ | {"AOSOLVE_CACHE": str(tmp_path)} | ({} if linker else {"PATH": ""})
    runs = [subprocess.Popen(COUNT, env=environment, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    assert [run.communicate()[0].splitlines()[-1] for run in runs] == ["c s exact arb int 6"] * 4
    assert len(list(tmp_path.glob("*.so"))) == (linker and bool(shutil.which("cc")))
    assert subprocess.run(COUNT, env=environment, capture_output=True, check=True).stderr == b""


def test_a_user_with_no_home_gets_a_temporary_folder_only_if_it_is_private(tmp_path, monkeypatch):
    monkeypatch.delenv("AOSOLVE_CACHE", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    spare = tmp_path / f"aosolve-{os.getuid()}"
    assert Path(cache.folder()) == spare
    spare.chmod(0o777)
    assert Path(cache.folder()) != spare
