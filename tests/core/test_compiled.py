"""Kernels and their cache, in real processes."""

import os
import subprocess
import sys

import pytest

HELPER = """
from shardsmith.core.compiled import kernel
STEP = {step}
@kernel
def bump(value):
    return value {sign} STEP
"""
MAIN = """
import sys
import numpy as np
from shardsmith.core.compiled import kernel
from helper import bump
@kernel(python_below=100)
def bumped(values):
    result = np.empty(len(values), np.int64)
    for index in range(len(values)):
        result[index] = bump(values[index])
    return result
answer = bumped(np.full(int(sys.argv[1]), 10))[0]
how = "python" if "numba" not in sys.modules else "loaded" if bumped.compiled._cache_hits else "compiled"
print(answer, how)
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "main.py").write_text(MAIN)

    def start(size=100, step=1, sign="+", **environment):
        helper = tmp_path / "helper.py"
        if not helper.exists() or helper.read_text() != HELPER.format(step=step, sign=sign):
            helper.write_text(HELPER.format(step=step, sign=sign))
        environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache"), **environment}
        command = [sys.executable, "-B", tmp_path / "main.py", str(size)]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    return start


def said(process):
    return process.communicate()[0].strip()


def test_a_small_run_does_not_import_numba(start):
    assert said(start(size=99)) == "11 python"


def test_machine_code_is_reused_only_while_it_is_right(start, tmp_path):
    assert {said(process)[:2] for process in [start(), start()]} == {"11"}
    assert said(start()) == "11 loaded"
    for entry in (tmp_path / "cache/shardsmith/kernels").iterdir():
        entry.write_bytes(entry.read_bytes()[:-1])
    assert said(start()) == "11 compiled"
    assert said(start(NUMBA_CPU_NAME="generic")) == "11 compiled"
    assert said(start(NUMBA_BOUNDSCHECK="1")) == "11 compiled"
    assert said(start(step=2)) == "12 compiled"
    assert said(start(sign="-")) == "9 compiled"


def test_a_cache_folder_that_cannot_be_made_is_no_error(start, tmp_path):
    assert said(start(XDG_CACHE_HOME=str(tmp_path / "main.py"))) == "11 compiled"
