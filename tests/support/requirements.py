"""Tests that need more than Python are skipped where it is missing, except in CI."""

import os

import pytest


def require(present, reason):
    if not present:
        (pytest.fail if os.environ.get("SHARDSMITH_REQUIRE_ALL") else pytest.skip)(reason)
