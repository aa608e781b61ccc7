"""The reference's pre-tokenizers as stages, with word caches in their places among them."""

from functools import partial
from itertools import takewhile

import numpy as np
from tokenizers import pre_tokenizers

from shardsmith.core.byte_level import BYTE_OF
from shardsmith.core.ragged import Ragged
from shardsmith.encode.engine import seams
from shardsmith.encode.engine.splitting import Matcher, Split, escape, regex_members
from shardsmith.encode.engine.stages import Encode, Stage, Unsupported, chain, require, rewriting
from shardsmith.encode.engine.utf8 import Substitution, extract, prepend, start_with
from shardsmith.encode.engine.word_cache import WordCache
from shardsmith.encode.pipeline import GPT2_WORDS, Pipeline, Step, kinds

# Some pre-tokenizers have no pattern, and follow editions of Unicode of their own. Their patterns here use two sets
# that are found by trial: the characters that they drop, and those that they set apart from a letter.
DROPPED, APART = r"\p{Dropped}", r"\p{Apart}"
ANY = r"[\s\S]"
OTHER = f"(?:(?!{DROPPED})(?!{APART}){ANY})"
WORDS_KEPT = {
    "BertPreTokenizer": f"{OTHER}+|{APART}",
    "Whitespace": f"{OTHER}+|{APART}+",
    "WhitespaceSplit": f"{OTHER}+",
}
MOSTLY_ASCII = 0.95  # the share of ASCII bytes from which a batch is worth cutting at ASCII seams


def stages_of(pipeline: Pipeline, id_type: np.dtype, slot_bits: int) -> list[Stage]:
    """From normalized text to the words that the model gets."""
    steps, model = _effective_steps(pipeline), pipeline.model
    first: Step = steps[0] if steps else {"type": None}
    inside_words = seams.between_unigram_pieces(model) if model["type"] == "Unigram" else seams.no_seams()

    def cached(table: np.ndarray) -> list[Stage]:
        return [partial(seams.cut_at, table), WordCache(id_type, slot_bits)]

    if kinds(steps) == ["WhitespaceSplit", "Metaspace"] and steps[1]["prepend_scheme"] == "always":
        return [
            rewriting(partial(ensure_mark, " ")),
            *cached(seams.before_whitespace(and_punctuation=False) | inside_words),
            partial(_mark_after_whitespace, _matcher_of(first), steps[1]["replacement"]),
            *_stages_of(steps[1:], first_is_marked=True),
        ]
    if first["type"] in WORDS_KEPT:
        return [*cached(seams.before_whitespace(first["type"] == "BertPreTokenizer")), *_stages_of(steps)]

    marking = _marking(first)
    exact = _stages_of(steps, first_is_marked=True)
    if first["type"] == "Metaspace" and first["split"]:
        return [*marking, *cached(seams.before_spaces() | (inside_words & (len(steps) == 1))), *exact]
    if model["type"] == "BPE" and kinds(steps) in ([], ["Metaspace"]):
        return [*marking, *cached(seams.between_merges(model, first.get("replacement", " "))), *exact]

    # These seams are known for ASCII alone, so a second cache holds the real words of all other text.
    isolating = takewhile(lambda stage: isinstance(stage, Split) and stage.behavior == "Isolated", exact)
    table = seams.between_matches([stage.matcher for stage in isolating if isinstance(stage, Split)])
    last_split = max((place + 1 for place, stage in enumerate(exact) if isinstance(stage, Split)), default=0)
    exact.insert(last_split, WordCache(id_type, slot_bits - 1))
    return [*marking, *([partial(_if_mostly_ascii, cached(table))] if table.any() else []), *exact]


def _effective_steps(pipeline: Pipeline) -> list[Step]:
    """The pre-tokenizers, less a split at spaces that finds none because the normalizer replaced them, as in Gemma."""
    steps, normalizers = pipeline.pre_tokenizers, pipeline.normalizers
    at_spaces = [step.get("pattern") == {"String": " "} for step in (*normalizers[-1:], *steps[:1])]
    is_idle = at_spaces == [True, True] and " " not in normalizers[-1]["content"] and not steps[0]["invert"]
    return steps[1:] if is_idle else steps


def _if_mostly_ascii(stages: list[Stage], then: Encode, texts: Ragged) -> Ragged:
    sample = texts.values[::101]
    return chain(stages if (sample < 0x80).sum() >= MOSTLY_ASCII * len(sample) else [], then)(texts)


def start_mark(pipeline: Pipeline) -> str | None:
    """What goes before the start of a text, but not after an added token. The stages cannot tell those apart."""
    places = [place for place, step in enumerate(pipeline.pre_tokenizers) if step.get("prepend_scheme") == "first"]
    if not places:
        return None
    # The reference goes by the position in the original text, which an earlier step may have moved.
    require(places == [0] and not pipeline.normalizers, "a step before a Metaspace that marks only the first word")
    return str(pipeline.pre_tokenizers[0]["replacement"])


def ensure_mark(mark: str, texts: Ragged, where: np.ndarray | bool = True) -> Ragged:
    """Start each text with the mark, unless it has one or a space that will become one."""
    return prepend(mark, texts, where & ~start_with(" ", texts) & ~start_with(mark, texts))


def _mark_after_whitespace(matcher: Matcher, mark: str, then: Encode, texts: Ragged) -> Ragged:
    """T5's two steps, for texts that may start in the middle of a word. Such a start gets no mark."""
    parts = matcher.split(texts)
    kept, is_first = np.flatnonzero(parts.is_match), np.zeros(len(parts.texts) + 1, bool)
    is_first[parts.firsts] = True
    words = extract(texts, parts.texts.offsets[kept], parts.texts.offsets[kept + 1])
    ids = then(ensure_mark(mark, words, ~is_first[kept]))
    return Ragged(ids.values, ids.offsets[np.searchsorted(kept, parts.firsts)])


def _stages_of(steps: list[Step], first_is_marked: bool = False) -> list[Stage]:
    """The first step's mark must go on before the text is cut at its seams, or every part would get one."""
    stages: list[Stage] = []
    for place, step in enumerate(steps):
        stages += [] if first_is_marked and place == 0 else _marking(step)
        stages += _splitting(step)
    return stages


def _marking(step: Step) -> list[Stage]:
    if step["type"] == "ByteLevel" and step["add_prefix_space"]:
        return [rewriting(partial(ensure_mark, " "))]
    if step["type"] == "Metaspace" and step["prepend_scheme"] == "always":
        return [rewriting(partial(ensure_mark, step["replacement"]))]
    return []


def _splitting(step: Step) -> list[Stage]:
    kind = step["type"]
    if kind in WORDS_KEPT:
        return [Split(_matcher_of(step), "Removed", invert=True)]
    if kind in ("Digits", "Punctuation"):
        behavior = step.get("behavior", "Isolated").replace("Contiguous", "Isolated")
        return [Split(_matcher_of(step), behavior)]
    if kind == "Split":
        pattern = step["pattern"].get("Regex") or escape(step["pattern"].get("String", ""))
        return [Split(Matcher(pattern), step["behavior"], step["invert"])]
    if kind == "ByteLevel":
        spelling = rewriting(byte_spelling())
        return [Split(Matcher(GPT2_WORDS)), spelling] if step["use_regex"] else [spelling]
    if kind == "Metaspace":
        mark = step["replacement"]
        spelling = rewriting(Substitution({ord(" "): mark}))
        return [Split(Matcher(f"{ANY}[^ {escape(mark)}]*")), spelling] if step["split"] else [spelling]
    raise Unsupported(f"it has a {kind} pre-tokenizer")


def byte_spelling() -> Substitution:
    """Writes each byte as the character that stands for it in a byte-level vocabulary."""
    return Substitution({byte: chr(code) for code, byte in BYTE_OF.items()})


def _matcher_of(step: Step) -> Matcher:
    """For a pre-tokenizer that has no pattern."""
    in_runs = step.get("behavior") == "Contiguous" or step.get("individual_digits") is False
    pattern = WORDS_KEPT.get(step["type"], f"{APART}+" if in_runs else APART)
    return Matcher(pattern, partial(_members_by_trial, getattr(pre_tokenizers, step["type"])()))


def _members_by_trial(step: pre_tokenizers.PreTokenizer, spelling: str, characters: list[str]) -> set[str]:
    if spelling not in (DROPPED, APART):
        return regex_members(spelling, characters)
    words = 2 if spelling == DROPPED else 3
    return {character for character in characters if len(step.pre_tokenize_str(f"a{character}a")) == words}
