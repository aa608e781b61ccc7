"""Which files of a folder are read: its data, of one split."""

import pytest
from support.splitting import split

from shardsmith.core.errors import UserError


@pytest.fixture
def folder(tmp_path):
    """Save files, each of which holds its own name, and read the folder or a glob in it."""

    def read(names, path="", **settings):
        for name in names:
            (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "data" / name).write_text(name)
        return sorted(split(tmp_path / "data" / path, tmp_path / "cache", **settings).texts)

    return read


@pytest.mark.parametrize(
    "names",
    [
        ["train-00000-of-00002-1a2b.txt", "test-00000-of-00001-3c4d.txt"],
        ["wiki.train.txt", "wiki.valid.txt"],
        ["train/00.txt", "val.txt"],
        ["x/Train/pos/1.txt", "x/Test/pos/1.txt"],
        ["en/c4_train0.txt", "en/c4_validation0.txt"],
        ["train/train.txt", "train/dev.txt"],
        ["train_data.txt", "test.txt"],
        ["trainset.txt", "testset.txt"],
        ["train-00000-of-00001-abcdef.txt", "test-00000-of-00001-12cdef.txt"],
        ["train/test-pilot.txt", "test/night-train.txt"],
    ],
)
def test_a_folder_of_splits_needs_split(folder, names):
    for path in "", "**/*.txt":
        with pytest.raises(UserError, match=r"has the splits .*`split`.*`all`"):
            folder(names, path)
    assert folder(names, names[0].replace(".txt", ".*")) == names[:1]
    assert folder(names, split="train") == folder(names, "**/*.txt", split="train") == names[:1]
    assert folder(names, split="all") == folder(names, "**/*.txt", split="all") == sorted(names)


@pytest.mark.parametrize(
    "names",
    [["night-train.txt", "test-pilot.txt"], ["contest.txt", "train.txt", "trains.txt"], ["dev.txt", "test.txt"]],
)
def test_names_that_only_resemble_splits(folder, names):
    assert folder(names) == names


def test_splits_within_a_split_are_not_merged(folder):
    names = ["train/wiki.test.txt", "train/wiki.train.txt"]
    for split_name in None, "train":
        with pytest.raises(UserError, match="give different splits"):
            folder(names, split=split_name)
    assert folder(names, "train/*.train.txt", split="all") == names[1:]


def test_a_split_may_have_any_name(folder):
    names = ["test_matched-0.txt", "train-0.txt", "unsupervised-0.txt"]
    assert (folder(names, split="test_matched"), folder(names, split="unsupervised")) == (names[:1], names[2:])


@pytest.mark.parametrize("settings", [{}, {"format": "text"}, {"path": "*"}])
def test_checksums_are_not_data(folder, settings):
    names = ["SHA256SUMS.txt", "md5sum.txt", "checksum.sha256", "a.txt.md5", "enwiki-latest-sha1sums.txt"]
    assert folder(["a.txt", *names], **settings) == ["a.txt"]


def test_a_dangling_link_is_named(folder, tmp_path):
    folder(["a.txt"])
    (tmp_path / "data/b.txt").symlink_to("blobs/1")
    for path in "", "b.txt", "*.txt":
        with pytest.raises(UserError, match=r"b\.txt is a link to blobs/1, which does not exist"):
            folder([], path)


@pytest.mark.parametrize(("key", "value"), [("escape", "sql"), ("records", "data")])
def test_a_key_that_no_file_can_use_is_refused(folder, key, value):
    with pytest.raises(UserError, match=f"sets `{key}`.*read as text"):
        folder(["a.txt"], **{key: value})
