"""Refuse an objective that the tokenizer cannot serve, before any text is tokenized."""

from shardsmith.config.objective import Objective
from shardsmith.rows.builder import builder_for
from shardsmith.store.vocabulary import Vocabulary


def check_objective(objective: Objective, vocabulary: Vocabulary) -> None:
    """Raise `UserError`, with the cure. Each objective makes its own checks as it is set up."""
    builder_for(objective, vocabulary)
