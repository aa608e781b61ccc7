"""A document to a row, with the tokenizer's own special tokens."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from shardsmith.rows.builder import Material, RowBuilder
from shardsmith.rows.packing import RowPlan, one_to_a_row
from shardsmith.rows.pieces import Pieces
from shardsmith.rows.settings import RowSettings, key

if TYPE_CHECKING:
    from shardsmith.store.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class Settings(RowSettings):
    takes_labels = True

    add_bos: bool | None = key(None, "Start each row with BOS.")
    add_eos: bool = key(False, "End each document with EOS.")


class Builder(RowBuilder):
    def __init__(self, objective: Settings, vocabulary: "Vocabulary") -> None:
        super().__init__(objective, vocabulary)
        self.prefix, self.suffix = vocabulary.prefix, vocabulary.suffix
        if objective.add_bos:
            bos = self.needed(vocabulary.bos, "a BOS token for `add_bos`", "set objective.add_bos to false")
            self.prefix = self.prefix if bos in self.prefix else [bos, *self.prefix]
        if objective.add_eos:
            self.needed(vocabulary.eos, "an EOS token for `add_eos`", "set objective.add_eos to false")
        self.closes = objective.add_eos and vocabulary.eos not in self.suffix
        special = len(self.prefix) + len(self.suffix) + self.closes
        self.require_length(special + 1)
        self.room = self.length - special

    @property
    def longest_document(self) -> int:
        """`room` leaves a place for EOS in every row."""
        return self.room

    def lay_out(self, documents: Pieces, material: Material) -> RowPlan:
        pieces = self.cut(documents, material)
        return one_to_a_row(replace(pieces, closed=pieces.ends_document) if self.closes else pieces)
