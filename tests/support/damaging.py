"""Ways to harm a file, and to stop a process in mid-work."""

import os
import signal
import sys
from itertools import count
from pathlib import Path

CHANGES = ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link", "os.symlink")


def flip_a_bit(path):
    """In place and in the middle, so that a hard link to the file has the damage too."""
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        byte = file.read(1)
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([byte[0] ^ 1]))


DAMAGES = {
    "flipped": flip_a_bit,
    "cut short": lambda path: os.truncate(path, path.stat().st_size * 2 // 3),
    "emptied": lambda path: os.truncate(path, 0),
    "deleted": Path.unlink,
}


def killed_at(step, place, work):
    """Run `work` in a child that gets SIGKILL just before that change under `place`. Return whether it got so far."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    steps = count()

    def watch(event, arguments):
        if event in CHANGES and str(place) in f"{arguments[:2]}" and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.addaudithook(watch)
        work()
        os._exit(0)
    finally:
        os._exit(1)
