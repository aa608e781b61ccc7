"""From word counts to a vocabulary. Each learner gives the same result on every run, at any thread count."""

import io
import string
import sys
from dataclasses import dataclass

import numpy as np
import sentencepiece
from tokenizers import models, pre_tokenizers

from shardsmith.core.errors import UserError
from shardsmith.tokenizer.training.merging import BOUNDARY, find_merges
from shardsmith.tokenizer.training.words import Words

# Known even where the sample lacks them. Not capitals, since an uncased vocabulary has no use for them.
BASIC_CHARACTERS = string.ascii_lowercase + string.digits + string.punctuation
SPACE = ord(" ")  # is in no word


@dataclass(frozen=True)
class Reserved:
    """The entries that are not learned: the `first` and the `last` of a vocabulary of this `size`."""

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


def learn_bpe(words: Words, reserved: Reserved) -> models.Model:
    learned, merges = _merge(words, sorted(pre_tokenizers.ByteLevel.alphabet()), reserved.room)
    return models.BPE(reserved.ids(learned), merges)


def learn_wordpiece(words: Words, reserved: Reserved) -> models.Model:
    # A character can take two entries, with and without ##.
    alphabet, words = _limit_alphabet(words, reserved.room // 3)
    inner = set(string.ascii_lowercase + string.digits).union("".join(word[1:] for word in words))
    learned, _ = _merge(words, alphabet + [f"##{character}" for character in sorted(inner)], reserved.room, marker="##")
    return models.WordPiece(reserved.ids(learned), unk_token=reserved.unknown)


def learn_unigram(words: Words, reserved: Reserved) -> models.Model:
    """With SentencePiece on one thread: `tokenizers` adds up floats in hash order, so no two of its runs agree."""
    alphabet, words = _limit_alphabet(words, reserved.room * 2 // 3)
    saved = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(f"{word}\t{count}" for word, count in sorted((dict.fromkeys(alphabet, 1) | words).items())),
        input_format="tsv",
        model_writer=saved,
        vocab_size=reserved.room + 1,  # its entry 0 is an unknown token of its own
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
    tokens = list(reserved.ids(list(scores)))
    return models.Unigram([(token, scores.get(token, 0.0)) for token in tokens], tokens.index(str(reserved.unknown)))


def _limit_alphabet(words: Words, size: int) -> tuple[list[str], Words]:
    """The commonest characters, and the words that they can spell."""
    characters, weights = _end_to_end(words)
    counts = np.bincount(characters, weights)
    counts[SPACE] = 0
    ranked = map(chr, np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)])
    alphabet = set(list(dict.fromkeys([*BASIC_CHARACTERS, *ranked]))[:size])
    return sorted(alphabet), {word: count for word, count in words.items() if alphabet.issuperset(word)}


def _merge(words: Words, first: list[str], size: int, marker: str = "") -> tuple[list[str], list[tuple[str, str]]]:
    """Up to `size` tokens, by id, and the merges that make them from the `first`.

    A token that does not start a word has the `marker` before it.
    """
    characters, weights = _end_to_end(words)
    starting, continuing = np.full((2, sys.maxunicode + 1), BOUNDARY, np.int32)
    for number, token in enumerate(first):
        if len(token) == 1:
            starting[ord(token)] = number
        if token[:-1] == marker:
            continuing[ord(token[-1])] = number
    starts_word = np.roll(characters, 1) == SPACE
    ids = np.where(starts_word, starting[characters], continuing[characters])

    tokens, merges = list(first), []
    for left, right in find_merges(ids, weights, first_id=len(first), most=size - len(first)):
        merges.append((tokens[left], tokens[right]))
        tokens.append(tokens[left] + tokens[right].removeprefix(marker))
    return tokens, merges


def _end_to_end(words: Words) -> tuple[np.ndarray, np.ndarray]:
    """The code points of the words, each word between two spaces, and how often each one's word occurs."""
    characters = np.frombuffer(" ".join(["", *words, ""]).encode("utf-32-le"), np.int32)
    counts = np.array([0, *words.values(), 0], np.int64)
    return characters, counts[np.cumsum(characters == SPACE)]
