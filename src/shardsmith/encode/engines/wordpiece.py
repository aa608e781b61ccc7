"""WordPiece, on `tokie`."""

from dataclasses import replace
from itertools import count

from shardsmith.encode.engines import require
from shardsmith.encode.engines.tokie_engine import Tokie, normalizer
from shardsmith.encode.pipeline import Pipeline, Step, kinds
from shardsmith.encode.reference import Reference

SPLIT_BYTES = 1 << 16  # tokie shares a text of this size among its threads, even in mid-word


def load(pipeline: Pipeline, reference: Reference) -> Tokie:
    model, pieces = pipeline.model, pipeline.model["vocab"]
    require(kinds(pipeline.pre_tokenizers) == ["BertPreTokenizer"], "a pre-tokenizer other than BERT's")
    require(model["continuing_subword_prefix"] == "##", "a prefix other than ##")
    require(max(pieces.values()) + 1 == len(pieces), "gaps among its ids")
    # Given "##ab" but no "##a", tokie drops a word's last "a", where the whole word is unknown. Stand-ins catch that.
    missing = {piece[:3] for piece in pieces if piece.startswith("##") and len(piece) > 3} - pieces.keys()
    stand_ins = dict(zip(sorted(missing), count(len(pieces))))
    adapted = replace(pipeline, model={**model, "vocab": {**pieces, **stand_ins}})
    if len(pipeline.normalizers) == 1 and _is_standard(pipeline.normalizers[0]):
        engine = Tokie(adapted, list(stand_ins.values()), None)
    else:
        engine = Tokie(replace(adapted, normalizers=[]), list(stand_ins.values()), normalizer(pipeline, reference))
    require(len(engine.encode_strings(["a" * 2 * SPLIT_BYTES]).values) == 1, "long words, which tokie's threads cut")
    return engine


def _is_standard(step: Step) -> bool:
    return (
        step["type"] == "BertNormalizer"
        and step["clean_text"]
        and step["handle_chinese_chars"]
        and step["strip_accents"] in (None, step["lowercase"])
    )
