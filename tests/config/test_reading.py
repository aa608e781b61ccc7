import pytest

from shardsmith.config.reading import read_config
from shardsmith.core.errors import UserError

LEAST = "sources: [a.csv]\ntokenizer: gpt2\nobjective: {name: mlm}\n"


@pytest.fixture
def read(tmp_path):
    def run(text, encoding="utf-8", **overrides):
        path = tmp_path / "config.yaml"
        path.write_bytes(text.encode(encoding))
        return read_config([path], overrides)

    return run


def test_defaults(read):
    config = read(LEAST)
    assert (config.sources[0].column, config.objective.length, config.objective.overflow) == ("text", 128, "split")
    assert (config.partition.valid, config.partition.test, config.chunk_mb) == (0.05, 0, 64)
    assert (config.output, config.cache, config.export) == ("results", ".shardsmith", [])
    assert [read(LEAST.replace("mlm", name)).objective.length for name in ("causal", "span", "tokens")] == [
        1024,
        512,
        None,
    ]


def test_an_assigned_partition_has_no_default_share(read):
    assigned = LEAST.replace("[a.csv]", "[a.csv, {path: b.csv, partition: valid}]")
    assert read(assigned).partition.valid == 0
    assert read(assigned).requested_partitions == ["train", "valid"]
    assert read(assigned + "partition: {valid: 0.1}").partition.valid == 0.1
    assert read(LEAST + "partition: {valid: 0}").requested_partitions == ["train"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(LEAST.replace("\n", "\r\n"), "utf-8-sig"), (LEAST, "utf-16"), (LEAST + "partition:\nexport:\n", "utf-8")],
)
def test_a_file_as_people_save_it(read, text, encoding):
    assert read(text, encoding) == read(LEAST)


def test_names_that_yaml_would_retype_stay_text(read):
    config = read(
        LEAST.replace("[a.csv]", "[{path: a.csv, column: no, name: 2024-01-31, header: false}]") + "dedup: yes"
    )
    source = config.sources[0]
    assert (source.column, source.name, source.header, config.dedup) == ("no", "2024-01-31", False, True)


def test_overrides_arrive_as_strings(read):
    config = read(LEAST, objective={"length": "64", "pad": "true"}, tokenizer={"engine": "tokenizers"})
    assert (config.objective.length, config.objective.pad, config.tokenizer.name) == (64, True, "gpt2")
    source = read(LEAST, sources=[{"path": "007", "name": "12", "column": "1", "header": "true"}]).sources[0]
    assert (source.path, source.name, source.column, source.header) == ("007", "12", 1, True)
    with pytest.raises(UserError, match=r"in config\.yaml or --config"):
        read(LEAST, sede=1)


def test_header_takes_yes_and_no(read):
    sources = read(LEAST.replace("[a.csv]", "[{path: a, header: yes}, {path: b, header: No}]")).sources
    assert [source.header for source in sources] == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LEAST + "ouput: x", "ouput: unknown key. Did you mean `output`?"),
        (LEAST + "length: 64", "It belongs under `objective`"),
        (LEAST.replace("{name: mlm}", "{name: mlm, dedup: true}"), "It belongs at the top level"),
        (
            LEAST.replace("[a.csv]", "[{path: a.csv, colum: x}]"),
            "sources[0].colum: unknown key. Did you mean `column`?",
        ),
        (LEAST.replace("tokenizer: gpt2\n", ""), "tokenizer: this key is required"),
        (LEAST.replace("mlm", "bert"), "'tokens', 'causal', 'mlm' or 'span', not 'bert'"),
        (LEAST + "sources: [b.csv]", "`sources` is set twice"),
        (LEAST + "partition: {valid: 1}", "partition.valid: should be a share below 1, or a count"),
        (LEAST + "partition: 0.1", "partition: should be a section of keys"),
        (LEAST + "partition: {valid: 0.5, test: 0.5}", "nothing to train on"),
        (LEAST.replace("[a.csv]", "[{path: a.csv, partition: train}]") + "partition: {valid: 0.1}", "assigned whole"),
        (LEAST.replace("[a.csv]", "[{path: a.csv, name: x}, {path: b.csv, name: x}]"), "two sources are named 'x'"),
        ("{sources: [{path: a, weight: 2}], tokenizer: {train: {preset: gpt, alpha: 0}}, objective: causal}", "both"),
        (LEAST.replace("gpt2", "{train: gpt}"), "`mlm` needs a mask token"),
        (LEAST.replace("gpt2", "{train: gpt}").replace("mlm", "span"), "`span` needs sentinels"),
        (LEAST + "cache: results/cache", "separate folders"),
        (LEAST + "\tseed: 1", "line 4"),
        ("", "must set the keys"),
    ],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(UserError) as error:
        read(text)
    assert message in str(error.value)


def test_another_encoding_is_named(read):
    with pytest.raises(UserError, match="save it as UTF-8"):
        read(LEAST + "output: résultats", "latin-1")
