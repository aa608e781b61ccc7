"""Whole runs, from records to what the loader gives a model."""

import csv
import json
import runpy
from collections import Counter
from itertools import accumulate, pairwise

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from pydantic import ValidationError
from support.building import plan, run_stages
from support.chatting import CLOSE, CONTENT, HEADER, TEMPLATES, each_message, expected, talk, untagged
from support.corpus import GPT2, REPOSITORY, paragraphs
from support.tokenizer_zoo import SMOLLM, from_hub, varied
from transformers import AutoTokenizer

import shardsmith
from shardsmith.config.model import Config
from shardsmith.core.errors import UserError
from shardsmith.store.meta import read_meta
from shardsmith.tokenizer.saving import save_tokenizer
from shardsmith.verify.folder import find_faults

SENTINELS = ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"]
TALKS = [
    talk(*(f"{word} {number}" for word in ("Why", "Because", "And", "So")[: 2 + number % 2 * 2]))
    for number in range(40)
]


class Runs:
    """Builds in one folder. All tests share a cache, so that each tokenizer is stored once."""

    def __init__(self, folder, cache, tokenizer):
        self.folder, self.cache, self.tokenizer = folder, cache, tokenizer
        self.output = folder / "results"

    def write(self, name, records):
        (self.folder / name).write_text("".join(json.dumps(record) + "\n" for record in records))
        return str(self.folder / name)

    def talks(self, conversations, **keys):
        path = self.write("talks.jsonl", ({"messages": messages} for messages in conversations))
        return {"path": path, "chat": "messages", **keys}

    def with_template(self, template, **keys):
        (self.folder / "my.jinja").write_text(template)
        return {"name": self.tokenizer, "chat_template": str(self.folder / "my.jinja"), **keys}

    def build(self, *sources, **config):
        """Returns the meta file, once `verify` has passed the folder."""
        config = {"objective": "tokens", "partition": {"valid": 0}} | config
        if "tokenizer" not in config:
            config["tokenizer"] = self.with_template(untagged("plain"))
        _, self.ran = run_stages(plan(sources=list(sources), output=str(self.output), cache=self.cache, **config))
        meta = read_meta(self.output)
        assert find_faults(self.output, meta) == []
        return meta

    def rows(self):
        tables = (pa.ipc.open_stream(self.output / path).read_all() for path in read_meta(self.output)["train"])
        return [row for table in tables for row in table.to_pylist()]

    def pieces(self):
        """The ids and labels of each document, or piece of one."""
        found = []
        for row in self.rows():
            bounds = [0, *accumulate(row.get("seq_lengths", [len(row["input_ids"])]))]
            found += [(row["input_ids"][a:b], row.get("labels", [])[a:b]) for a, b in pairwise(bounds)]
        return sorted(found)


@pytest.fixture
def runs(tmp_path, tmp_path_factory, small):
    return Runs(tmp_path, str(tmp_path_factory.getbasetemp() / "chat-cache"), str(small[1]))


def labelled(tokenizer, messages, template=TEMPLATES["plain"], tools=None):
    ids, mask = expected(tokenizer, messages, template, tools)
    return ids, [token if trained else -100 for token, trained in zip(ids, mask, strict=True)]


@pytest.mark.parametrize(
    "objective",
    [
        {"name": "tokens", "add_bos": True, "add_eos": True},
        {"name": "causal", "length": 50, "add_bos": True},
        {"name": "causal", "length": 50, "packing": "best_fit"},
    ],
)
def test_conversations_are_stored_whole_with_no_second_bos_or_eos_though_eos_ends_each_turn(runs, small, objective):
    template = TEMPLATES["bos and trim"].replace("<close>", "<eos>")
    runs.build(runs.talks(TALKS), tokenizer=runs.with_template(template), objective=objective)
    assert runs.pieces() == sorted(labelled(small[0], messages, template) for messages in TALKS)


def test_a_stock_template_without_tags_trains_the_replies(runs):
    runs.build(runs.talks(TALKS[:2]), tokenizer=SMOLLM)
    tokenizer, pieces = from_hub(SMOLLM), runs.pieces()
    assert [ids for ids, _ in pieces] == sorted(tokenizer.apply_chat_template(TALKS[:2])["input_ids"])
    replies = [tokenizer.decode([label for label in labels if label != -100]) for _, labels in pieces]
    assert sorted(replies) == ["Because 0<|im_end|>\n", "Because 1<|im_end|>\nSo 1<|im_end|>\n"]


def test_every_format_gives_the_same_rows_and_plain_text_beside_them_is_all_trained(runs, small):
    pq.write_table(pa.table({"turns": TALKS[:2]}), runs.folder / "talks.parquet")
    with (runs.folder / "talks.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", "turns"], [1, json.dumps(TALKS[2])], [2, json.dumps(TALKS[3])]])
    alpaca = [
        {"instruction": "Why", "input": "4", "output": "Because 4"},
        {"instruction": "Why 6", "output": "Because 6"},
    ]
    runs.build(
        *({"path": str(runs.folder / name), "chat": "turns"} for name in ("talks.parquet", "talks.csv")),
        {
            "path": runs.write("a.jsonl", alpaca),
            "chat": {"prompt": ["instruction", "input"], "completion": "output"},
            "join": " ",
        },
        {"path": runs.write("plain.jsonl", [{"text": "Just text"}])},
        export="parquet",
    )
    plain = small[0].encode("Just text")
    wanted = sorted([(plain, plain), *(labelled(small[0], TALKS[number]) for number in (0, 1, 2, 3, 4, 6))])
    assert runs.pieces() == wanted
    exported = pq.read_table(next(runs.output.glob("export/parquet/*.parquet"))).to_pylist()
    assert sorted((row["input_ids"], row["labels"]) for row in exported) == wanted


def test_the_collator_hands_the_model_the_replies_alone(runs, small):
    runs.build(runs.talks(TALKS), objective={"name": "causal", "length": 64})
    train = shardsmith.load(runs.output, "train")
    labels = train.collator()([train[row] for row in range(len(train))])["labels"]
    replies = small[0].decode(labels[labels != -100].tolist()).split("<close>\n")[:-1]
    assert sorted(replies) == sorted(message["content"] for messages in TALKS for message in messages[1::2])


@pytest.mark.parametrize(
    ("overflow", "dropped"),
    [("truncate", {"no_labels": 2}), ("drop", {"no_labels": 1, "overflow": 1}), ("split", {"no_labels": 1})],
)
def test_a_long_conversation_follows_overflow_and_no_row_is_left_without_a_label(runs, overflow, dropped):
    conversations = [talk("word " * 100, "Late"), talk("No answer"), TALKS[0]]
    meta = runs.build(runs.talks(conversations), objective={"name": "causal", "length": 32, "overflow": overflow})
    assert meta["total"]["dropped"] == dropped
    assert all(set(labels) != {-100} for _, labels in runs.pieces())


def test_bad_rows_stop_the_run_or_are_listed_with_their_lines(runs):
    refusing = "{% if messages[0].role == 'system' %}{{ raise_exception('No system role') }}{% endif %}"
    tokenizer = runs.with_template(refusing + untagged("plain"))
    rejected, malformed = [{"role": "system", "content": "S"}, *TALKS[1]], [{"content": "Whose?"}]
    for bad, cause in ((rejected, "No system role"), (malformed, "has no role")):
        with pytest.raises(UserError, match=rf"talks\.jsonl, line 2: .*{cause}.*bad_rows: skip"):
            runs.build(runs.talks([TALKS[0], bad]), tokenizer=tokenizer)
    meta = runs.build(runs.talks([TALKS[0], malformed, TALKS[2], rejected], bad_rows="skip"), tokenizer=tokenizer)
    assert (meta["total"]["kept"], meta["total"]["dropped"]) == (2, {"bad_row": 2})
    assert [json.loads(line)["line"] for line in (runs.output / "bad_rows.jsonl").read_text().splitlines()] == [2, 4]


def test_conversations_read_as_plain_text_get_a_hint(runs):
    with pytest.raises(UserError, match="`chat: messages` if that array is a conversation"):
        runs.build(runs.talks(TALKS)["path"])


def test_a_misspelt_optional_column_is_an_error(runs):
    path = runs.write("a.jsonl", [{"instruction": "Sum", "input": "1 2", "output": "3"}])
    with pytest.raises(UserError, match="no record has the column 'inptu'"):
        runs.build({"path": path, "chat": {"prompt": ["instruction", "inptu"], "completion": "output"}})


def test_equal_texts_are_duplicates_but_never_share_ids(runs, small):
    tools = [{"name": "add"}]
    sources = [
        {"path": runs.write(f"{number}.jsonl", [{"messages": TALKS[0], **extra}]), "chat": "messages"}
        for number, extra in enumerate([{}, {"tools": tools}])
    ]
    tokenizer = runs.with_template(untagged("tools"))
    runs.build(*sources, tokenizer=tokenizer)
    assert runs.pieces() == sorted(labelled(small[0], TALKS[0], TEMPLATES["tools"], given) for given in (None, tools))
    plain = {"path": runs.write("plain.jsonl", [{"text": "Why 0\n\nBecause 0"}])}
    assert runs.build(*sources, plain, tokenizer=tokenizer, dedup=True)["total"]["dropped"] == {"duplicate": 2}


def test_curation_sees_the_text_and_may_drop_a_conversation_but_not_rewrite_it(runs, small):
    question, answer = (" ".join(paragraph.split()[:80]) for paragraph in paragraphs()[1:3])
    conversations = [talk(question, "Yes"), talk("Say it", answer), talk("Say it", answer + " Amen"), *TALKS[:3]]
    records = [{"messages": messages, "score": number} for number, messages in enumerate(conversations)]
    (runs.folder / "rules.py").write_text(
        "def drop(text):\n    return None if 'Because 0' in text else text\ndef shout(text):\n    return text.upper()\n"
    )
    source = {"path": runs.write("talks.jsonl", records), "chat": "messages", "where": {"score": {"max": 4}}}
    benchmark = {
        "path": runs.write("exam.jsonl", [{"q": question, "a": "No"}]),
        "chat": {"prompt": "q", "completion": "a"},
    }
    runs.build(source, filters=[{"python": f"{runs.folder}/rules.py:drop"}], dedup="near", decontaminate=benchmark)
    assert runs.pieces() == sorted(labelled(small[0], conversations[number]) for number in (1, 4))
    with pytest.raises(UserError, match="can only keep or drop"):
        runs.build(source, filters=[{"python": f"{runs.folder}/rules.py:shout"}])


def test_an_edit_of_the_template_or_date_redoes_chat_alone_and_is_published(runs):
    sources = runs.talks(TALKS[:3]), {"path": runs.write("plain.jsonl", [{"text": "More text"}])}
    runs.build(*sources)
    template = "{{ strftime_now('%Y') }}" + untagged("plain")
    for keys, year in (({}, "2025"), ({"chat_date": "2031-05-06"}, "2031")):
        runs.build(*sources, tokenizer=runs.with_template(template, **keys))
        assert (runs.ran["split"], runs.ran["tokenizer"], runs.ran["tokenize"], runs.ran["mask"]) == (0, 0, 1, 1)
        saved = AutoTokenizer.from_pretrained(runs.output / "tokenizer")
        assert saved.chat_template == template
        assert sum(saved.decode(ids).startswith(year) for ids, _ in runs.pieces()) == 3


def test_what_cannot_serve_is_refused_before_any_text_is_tokenized(runs):
    backwards = each_message(HEADER + CONTENT + CLOSE).replace("in messages", "in messages[::-1]")
    code = {"path": runs.write("code.jsonl", [{"text": "x = 1"}]), "fim": 0.5}
    for source, tokenizer, message in [
        (runs.talks(TALKS), runs.with_template(backwards), r"my\.jinja cannot be masked"),
        (runs.talks(TALKS), runs.tokenizer, "no chat template"),
        (runs.talks(TALKS), {"name": runs.tokenizer, "chat_template": "absent.jinja"}, "cannot read 'absent.jinja'"),
        (code, runs.tokenizer, "no sentinels"),
    ]:
        with pytest.raises(UserError, match=message):
            folders = {"output": str(runs.output), "cache": runs.cache}
            run_stages(plan(sources=[source], tokenizer=tokenizer, objective="tokens", **folders), until="tokenizer")


@pytest.mark.parametrize(
    ("source", "others", "message"),
    [
        ({"chat": "m"}, {"objective": "mlm"}, "`mlm` objective cannot hold"),
        ({"fim": 0.5}, {"objective": "span"}, "`span` objective cannot hold"),
        ({"chat": "m"}, {"export": "megatron"}, "cannot hold the labels"),
        ({"chat": "m"}, {"export": "pandas"}, "cannot hold the labels"),
        ({"chat": "m", "fim": 0.5}, {}, "keep `chat` or `fim`"),
        ({"chat": "m", "column": "q"}, {}, "remove `column`"),
        ({"chat": "m"}, {"filters": ["c4"]}, "`c4` filter rewrites"),
        ({"loss": "all"}, {}, "`loss` needs `chat`"),
        ({"chat": {"prompt": "q"}}, {}, "both `prompt` and `completion`"),
        ({"fim": {"tokens": ["a", "a", "b"]}}, {}, "three different"),
    ],
)
def test_a_config_that_cannot_work_is_refused(source, others, message):
    with pytest.raises(ValidationError, match=message):
        Config.model_validate({"sources": [{"path": "a", **source}], "tokenizer": GPT2, "objective": "tokens"} | others)


@pytest.mark.parametrize(
    "objective",
    [
        {"name": "causal"},
        {"name": "causal", "overflow": "truncate"},
        {"name": "tokens", "overflow": "truncate", "add_eos": True},
        {"name": "causal", "packing": "best_fit", "add_bos": True},
        {"name": "tokens", "add_eos": True},
    ],
)
def test_each_infilled_piece_lies_whole_in_a_row_and_undoing_gives_the_corpus(runs, objective):
    texts = [paragraph[: 40 * number] for number, paragraph in enumerate(paragraphs()[:30], 1)]
    source = {"path": runs.write("code.jsonl", ({"text": text} for text in texts)), "fim": 1}
    runs.build(source, tokenizer={"name": GPT2, "add_tokens": SENTINELS}, objective=objective | {"length": 64})
    tokenizer, undone = AutoTokenizer.from_pretrained(runs.output / "tokenizer"), []
    for row in runs.rows():
        ids = row["input_ids"][: sum(row.get("seq_lengths", [64]))]
        *pieces, rest = tokenizer.decode(ids).split(tokenizer.eos_token)
        assert rest == "" and all(pieces[1:])
        for piece in filter(None, pieces):
            assert piece.startswith("<fim_prefix>")
            prefix, others = piece.removeprefix("<fim_prefix>").split("<fim_suffix>")
            suffix, middle = others.split("<fim_middle>")
            undone.append(prefix + middle + suffix)
    assert all(any(piece in text for text in texts) for piece in undone)
    if objective.get("overflow") == "truncate":
        assert len(undone) == len(texts)
    else:
        assert Counter("".join(undone)) == Counter("".join(texts))


@pytest.mark.parametrize("name", ["chat", "infill"])
def test_a_tiny_model_learns_from_the_example(runs, monkeypatch, name):
    monkeypatch.chdir(REPOSITORY)
    config = yaml.safe_load((REPOSITORY / "examples" / f"{name}.yaml").read_text())
    del config["output"]
    meta = runs.build(*config.pop("sources"), **config)
    assert meta["format_version"] > 1  # which the loader of 0.1, that would train on prompts, refuses
    before, after = runpy.run_path("examples/train_gpt.py")["main"](runs.output, 3)
    assert after < before - 0.1


@pytest.mark.parametrize("small_run_bytes", [0, 2**20], ids=["engine", "reference"])
def test_a_spelt_sentinel_stays_text_though_the_tokenizer_does_not_flag_it(runs, monkeypatch, small_run_bytes):
    monkeypatch.setattr("shardsmith.encode.encoder.SMALL_RUN_BYTES", small_run_bytes)
    tokenizer = varied(GPT2, SENTINELS)
    (runs.folder / "unflagged").mkdir()
    save_tokenizer(tokenizer, runs.folder / "unflagged")
    texts = [f"{number} {small_run_bytes} " + "".join(SENTINELS) * 3 for number in range(20)]
    source = {"path": runs.write("code.jsonl", ({"text": text} for text in texts)), "fim": 0.5}
    runs.build(source, tokenizer=str(runs.folder / "unflagged"))
    sentinels = tokenizer.convert_tokens_to_ids(SENTINELS)
    found = {tuple(token for token in ids if token in sentinels) for ids, _ in runs.pieces()}
    assert found == {(), tuple(sentinels)}
