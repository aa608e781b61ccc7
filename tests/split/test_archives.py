"""Archives as folders, compression, and files that are not what their names say."""

import gzip
import io
import lzma
import tarfile
import tracemalloc
import zipfile

import pytest
from support.splitting import COMPRESSORS, file_bytes, split

from shardsmith.core.errors import UserError
from shardsmith.split.readers import Reading, files, opening
from shardsmith.split.readers.archives import members as archive_members


def tar_bytes(members, links=(), link_type=tarfile.SYMTYPE):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
        for name, target in links:
            header = tarfile.TarInfo(name)
            header.type, header.linkname = link_type, target
            archive.addfile(header)
    return packed.getvalue()


def zip_bytes(members, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


PACKERS = {
    ".zip": zip_bytes,
    ".tgz": lambda members: gzip.compress(tar_bytes(members)),
    **{f".tar{end}": lambda members, pack=pack: pack(tar_bytes(members)) for end, pack in COMPRESSORS.items()},
}
some_archives = pytest.mark.parametrize("ending", [".zip", ".tar", ".tar.gz"])


@pytest.mark.parametrize("ending", PACKERS)
def test_an_archive_is_read_as_a_folder(read, ending):
    formats = sorted(["csv", "txt", "jsonl", "json", "parquet", "arrow", "feather"])
    members = {f"./data/a.{format}": file_bytes([format], format) for format in formats}
    members |= {"data/b.txt.xz": lzma.compress(b"packed"), "data/c.txt": b""}
    members |= dict.fromkeys(["README.md", "data/._a.csv", "__MACOSX/a.txt", "SHA256SUMS.txt"], b"not data")
    assert read(f"a{ending}", PACKERS[ending](members)).texts == [*formats, "packed"]


@some_archives
def test_a_bad_row_is_named_by_its_member(read, ending):
    content = PACKERS[ending]({"x/a.csv": b"text\none\n", "x/b.csv": b"text\ntwo\n3,4\n"})
    with pytest.raises(UserError, match=rf"a{ending}/x/b\.csv, line 3: "):
        read(f"a{ending}", content)


@some_archives
def test_the_splits_of_an_archive(read, ending):
    content = PACKERS[ending]({"set/train.csv": b"text\none\n", "set/test.csv": b"text\ntwo\n"})
    with pytest.raises(UserError, match=r"has the splits .*`split`"):
        read(f"a{ending}", content)
    assert read(f"a{ending}", content, split="test").texts == ["two"]
    assert sorted(read(f"a{ending}", content, split="all").texts) == ["one", "two"]
    with pytest.raises(UserError, match="It has the splits test, train"):
        read(f"a{ending}", content, split="dev")
    assert read(f"train{ending}", PACKERS[ending]({"a.txt": b"one"}), split="train").texts == ["one"]


@some_archives
def test_a_path_goes_on_inside_an_archive(tmp_path, ending):
    members = {"a/b/1.txt": b"one", "a/2.txt": b"two", "a/3.dat": b"x", "c/4.tar": tar_bytes({"5.txt": b"five"})}
    (tmp_path / f"folder{ending}").mkdir()
    (tmp_path / f"folder{ending}/x{ending}").write_bytes(PACKERS[ending](members))

    def texts(path):
        return sorted(split(tmp_path / f"folder{ending}" / path, tmp_path / "cache").texts)

    with pytest.raises(UserError, match=r"3\.dat: .*with a glob"):
        texts(f"x{ending}")
    assert texts(f"x{ending}/**/*.txt") == ["one", "two"]
    assert (texts(f"*{ending}/a/*.txt"), texts(f"x{ending}/c")) == (["two"], ["five"])
    with pytest.raises(UserError, match="No file inside"):
        texts(f"x{ending}/*.txt")


@some_archives
def test_archives_nest_up_to_a_limit(read, ending):
    content = PACKERS[ending]({"a.txt": b"deep"})
    for _ in range(files.MAX_NESTING - 1):
        content = PACKERS[ending]({f"a{ending}": content})
    assert read(f"a{ending}", content).texts == ["deep"]
    with pytest.raises(UserError, match="nested more than 3 deep"):
        read(f"a{ending}", PACKERS[ending]({f"a{ending}": content}))


def test_an_archive_whose_name_says_nothing_is_read_unless_format_says_otherwise(read):
    inner = lzma.compress(tar_bytes({"1.txt": b"one\ntwo"}))
    assert read("web.tar", tar_bytes({"subset_data.xz": inner}), document="file").texts == ["one\ntwo"]
    with pytest.raises(UserError, match=r"is a tar archive.*ending \.tar"):
        read("subset_data.xz", inner, format="text")
    assert read("subset_data.tar.xz", inner, format="text").texts == ["one", "two"]


def test_a_packed_file_that_must_be_held_in_memory_has_a_limit(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_HELD_BYTES", 100)
    members = {"a.parquet": file_bytes(["one"], "parquet")}
    with pytest.raises(UserError, match=r"a\.zip/a\.parquet .*over the limit.*Unpack it"):
        read("a.zip", zip_bytes(members))
    assert read("a.tar", tar_bytes(members)).texts == ["one"]


@pytest.mark.parametrize("ending", ["", ".gz"])
def test_a_damaged_tar_is_never_taken_for_a_shorter_one(read, ending):
    content = tar_bytes({"a.txt": b"one", "b.txt": b"two"})
    for damaged in content[:514], content[:1024], content[:1100], content[:1030] + b"x" + content[1031:]:
        with pytest.raises(UserError, match="cannot be read"):
            read(f"a.tar{ending}", COMPRESSORS[ending](damaged))
    assert read(f"a.tar{ending}", COMPRESSORS[ending](content + tar_bytes({"c.txt": b"3"}))).texts == [
        "one",
        "two",
        "3",
    ]


def test_a_wrong_checksum_is_noticed(read):
    packed = gzip.compress(tar_bytes({"a.txt": b"one"}))
    with pytest.raises(UserError, match="cannot be read"):
        read("a.tgz", packed[:-8] + b"\0\0\0\0" + packed[-4:])
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("a.txt", "one")
    with pytest.raises(UserError, match=r"a\.zip/a\.txt cannot be read"):
        read("a.zip", packed.getvalue().replace(b"one", b"two"))


def test_members_with_one_name_or_with_a_name_that_is_not_utf8(read):
    result = read("a.tar", tar_bytes({"\udce9.txt": b"\none"}) + tar_bytes({"\udce9.txt": b"two"}))
    assert (result.texts, [line for _, line in result.origins]) == (["one", "two"], [2, 1])


def test_links_in_an_archive(read):
    assert read("a.tar", tar_bytes({"a.txt": b"one"}, [("x/b.txt", "../a.txt")])).texts == ["one"]
    with pytest.raises(UserError, match="outside the archive"):
        read("a.tar", tar_bytes({"a.txt": b"one"}, [("b.txt", "../blobs/1")]))


def test_a_link_matters_only_if_it_is_wanted_and_its_target_is_not(read):
    assert read("a.tar", tar_bytes({"a.txt": b"one"}, [(".venv/python", "/usr/bin/python")])).texts == ["one"]
    linked = tar_bytes({"all/a.txt": b"one", "train/b.txt": b"two"}, [("train/a.txt", "all/a.txt")], tarfile.LNKTYPE)
    assert read("a.tar", linked).texts == ["one", "two"]
    with pytest.raises(UserError, match=r"train/a\.txt is a link to all/a\.txt, which this source does not read"):
        read("a.tar", linked, split="train")


def test_an_archive_that_is_one_split_is_read_whole(read):
    members = {"a.txt": b"one", "test-pilot.txt": b"two"}
    assert read("train.zip", zip_bytes(members), split="train").texts == ["one", "two"]


def test_archives_as_powershell_and_bsd_tar_write_them(read):
    assert read("a.zip", zip_bytes({"data\\": b"", "data\\a.txt": b"one"})).texts == ["one"]
    assert read("a.tgz", gzip.compress(tar_bytes({"a.txt": b"one"})) + bytes(10000)).texts == ["one"]


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_member_is_unpacked_in_bounded_steps_whatever_its_method(read, method):
    assert read("a.zip", zip_bytes({"a.txt": b"one\ntwo", "b.txt": b""}, method)).texts == ["one", "two"]
    packed = zip_bytes({"a.txt": b"a" * 60 * 10**6}, method)
    opened = archive_members("a.zip", io.BytesIO(packed), "zip", True, Reading())
    _, member, _ = next(opened)
    tracemalloc.start()
    try:
        assert len(member.read(10**6)) == 10**6
        assert tracemalloc.get_traced_memory()[1] < 90 * 10**6
    finally:
        tracemalloc.stop()


def test_a_huge_tar_header_is_refused_unread(read):
    header = tarfile.TarInfo("name")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 4 * 10**9
    with pytest.raises(UserError, match="claims 4,000,000,000 bytes"):
        read("a.tgz", gzip.compress(header.tobuf(tarfile.GNU_FORMAT) + bytes(1024)))


def test_padding_between_xz_streams_is_passed_over(read):
    assert read("a.txt.xz", lzma.compress(b"one\n") + bytes(2**17) + lzma.compress(b"two\n") + bytes(4)).texts == [
        "one",
        "two",
    ]


@pytest.mark.parametrize("ending", [".gz", ".zst", ".bz2", ".xz"])
def test_damage_at_the_start_of_a_later_stream_is_not_the_end(read, ending):
    first, second = COMPRESSORS[ending](b"one\n"), COMPRESSORS[ending](b"two\n")
    for rest in b"x" + second[1:], second[:1], second[:9]:
        with pytest.raises(UserError, match="cannot be read"):
            read(f"a.txt{ending}", first + rest)


def test_zstd_with_a_long_window(read):
    zstd = opening._zstd()
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    result = read("a.txt.zst", packer.compress(b"one\n") + packer.flush())
    assert (result.texts, opening.zstd_window_bytes(result.origins[0][0])) == (["one"], 2**31)


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.jsonl.zst", "a.parquet", "a.tar", "a.bin"])
def test_a_git_lfs_pointer_is_named(read, name):
    with pytest.raises(UserError, match=r"Git LFS pointer.*git lfs pull"):
        read(name, f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n", bad_rows="skip")


@pytest.mark.parametrize("ending", [".gz", ".zst", ".bz2", ".xz"])
def test_compression_that_the_name_leaves_out_is_named(read, ending):
    content = COMPRESSORS[ending](b"one\n")
    with pytest.raises(UserError, match=rf"End its name in \{ending}"):
        read("a.txt", content, encoding="latin-1")
    with pytest.raises(UserError, match="compressed twice"):
        read("a.txt.gz", gzip.compress(content))


def test_other_files_that_are_not_what_their_names_say(read):
    workbook = zip_bytes({"[Content_Types].xml": b"", "xl/workbook.xml": b""})
    for name, settings in ("a.xlsx", {}), ("a.xlsx", {"format": "csv"}), ("a.zip", {}):
        with pytest.raises(UserError, match=r"Excel.*CSV"):
            read(name, workbook, **settings)
    with pytest.raises(UserError, match="`format: parquet`"):
        read("a.csv", file_bytes(["one"], "parquet"))
    assert read("a.csv", file_bytes(["one"], "parquet"), format="parquet").texts == ["one"]
    assert read("a.parquet.gz", file_bytes(["one"], "parquet")).texts == ["one"]
