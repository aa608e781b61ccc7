"""From word counts to a vocabulary. Each learner gives the same result on every run, at any thread count."""

import io
import json
import os
import string
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sentencepiece
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from shardsmith.core.errors import UserError
from shardsmith.tokenizer.training.words import Words

# Known even where the sample lacks them. Not capitals, since an uncased vocabulary has no use for them.
BASIC_CHARACTERS = string.ascii_lowercase + string.digits + string.punctuation
PARALLELISM = "TOKENIZERS_PARALLELISM"


@dataclass(frozen=True)
class Layout:
    """The entries of a vocabulary that are not learned."""

    size: int
    first: list[str]
    last: list[str]
    unknown: str | None

    @property
    def room(self) -> int:
        return self.size - len(self.first) - len(self.last)

    def ids(self, learned: list[str]) -> dict[str, int]:
        if shared := sorted(set(learned) & {*self.first, *self.last}):
            raise UserError(
                f"{shared[0]!r} in `tokenizer.train.special_tokens` is also an ordinary token of this corpus, "
                "so text would turn into it: spell it like <name>"
            )
        return {token: number for number, token in enumerate([*self.first, *learned, *self.last])}


def learn_bpe(words: Words, layout: Layout) -> models.Model:
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    learned, merges = _merge(words, vocab_size=layout.room, initial_alphabet=alphabet)
    return models.BPE(layout.ids(learned), merges)


def learn_wordpiece(words: Words, layout: Layout) -> models.Model:
    # A character can take two entries, with and without ##.
    alphabet, words = _limit_alphabet(words, layout.room // 3)
    inner = set(string.ascii_lowercase + string.digits).union(*(word[1:] for word in words))
    # The trainer numbers the ## characters in hash order, and breaks ties by number. Naming them first pins them.
    start = alphabet + [f"##{character}" for character in sorted(inner)]
    learned, _ = _merge(words, vocab_size=layout.room, special_tokens=start, continuing_subword_prefix="##")
    return models.WordPiece(layout.ids(learned), unk_token=layout.unknown)


def learn_unigram(words: Words, layout: Layout) -> models.Model:
    """With SentencePiece on one thread: `tokenizers` adds up floats in hash order, so no two of its runs agree."""
    alphabet, words = _limit_alphabet(words, layout.room * 2 // 3)
    saved = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(f"{word}\t{count}" for word, count in sorted((dict.fromkeys(alphabet, 1) | words).items())),
        input_format="tsv",
        model_writer=saved,
        vocab_size=layout.room + 1,  # its entry 0 is an unknown token of its own
        hard_vocab_limit=False,
        bos_id=-1,
        eos_id=-1,
        character_coverage=1.0,
        normalization_rule_name="identity",
        add_dummy_prefix=False,
        remove_extra_whitespaces=False,
        num_threads=1,
        minloglevel=2,
    )
    model = sentencepiece.SentencePieceProcessor(model_proto=saved.getvalue())
    # Coarse scores survive being saved and loaded, and add up exactly, so every engine breaks ties the same way.
    scores = {
        model.id_to_piece(number): round(model.get_score(number) * 4096) / 4096 for number in range(1, len(model))
    }
    tokens = list(layout.ids(list(scores)))
    return models.Unigram([(token, scores.get(token, 0.0)) for token in tokens], tokens.index(str(layout.unknown)))


def _limit_alphabet(words: Words, size: int) -> tuple[list[str], Words]:
    """The commonest characters, and the words that they can spell."""
    counts: Counter[str] = Counter()
    for word, count in words.items():
        for character in word:
            counts[character] += count
    ranked = sorted(counts, key=lambda character: (-counts[character], character))
    alphabet = set(list(dict.fromkeys([*BASIC_CHARACTERS, *ranked]))[:size])
    return sorted(alphabet), {word: count for word, count in words.items() if alphabet.issuperset(word)}


def _merge(words: Words, **options: Any) -> tuple[list[str], list[tuple[str, str]]]:
    """The tokens, by id, and the merges that the BPE trainer finds."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.CharDelimiterSplit(" ")

    def lines() -> Iterator[str]:
        yield from _repeat(words)
        # Threads speed up reading. But most merges touch a few words, and handing those over costs more than the work.
        os.environ[PARALLELISM] = "false"

    before = os.environ.setdefault(PARALLELISM, "true")
    try:
        tokenizer.train_from_iterator(lines(), trainers.BpeTrainer(show_progress=False, **options))
    finally:
        os.environ[PARALLELISM] = before
    model = json.loads(tokenizer.to_str())["model"]
    return sorted(model["vocab"], key=model["vocab"].get), [(left, right) for left, right in model["merges"]]


def _repeat(words: Words, per_line: int = 1000) -> Iterator[str]:
    """Lines that hold each word as often as it occurs, since the trainer takes no counts."""
    line, length = [], 0
    for word, count in words.items():
        while count:
            times = min(count, per_line - length)
            line.append(f"{word} " * times)
            count, length = count - times, length + times
            if length == per_line:
                yield "".join(line)
                line, length = [], 0
    yield "".join(line)
