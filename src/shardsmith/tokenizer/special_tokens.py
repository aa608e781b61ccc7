"""Add special tokens to a `transformers` tokenizer, and give them their roles."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from shardsmith.config.tokenizer import Role
from shardsmith.core.errors import UserError

PLACEHOLDER = re.compile(r"\[.+\]|<.+>")


def add_tokens(tokenizer: Any, tokens: Sequence[str]) -> None:
    """New tokens take the ids after the last. One that the tokenizer has already keeps its id, and becomes special."""
    if not tokens:
        return
    before = tokenizer.get_vocab()
    added = _added_tokens(tokenizer)
    for token in tokens:
        if token in before and token not in added and not PLACEHOLDER.fullmatch(token):
            raise UserError(
                f"tokenizer: {token!r} in `tokenizer.add_tokens` is an ordinary piece of the vocabulary, which text "
                "needs. Spell it like <name>."
            )
    extra = [added.get(token, token) for token in dict.fromkeys(tokens) if token not in tokenizer.all_special_tokens]
    tokenizer.add_special_tokens({"extra_special_tokens": extra}, replace_extra_special_tokens=False)
    # `tokenizers` numbers a new token by counting the entries, so a gap in their ids gives it another token's id.
    taken = set(before.values())
    if any(token not in before and tokenizer.convert_tokens_to_ids(token) in taken for token in tokens):
        raise UserError(
            "tokenizer: its ids have gaps, so a new token would share the id of another. Fill the gaps in its "
            "vocabulary, or remove `tokenizer.add_tokens`."
        )


def assign_roles(tokenizer: Any, roles: Mapping[Role, str]) -> None:
    if roles:
        require_known(roles, tokenizer.get_vocab())
        added = _added_tokens(tokenizer)
        tokenizer.add_special_tokens({f"{role}_token": added.get(token, token) for role, token in roles.items()})


def require_known(roles: Mapping[Role, str], vocabulary: Collection[str]) -> None:
    for role, token in roles.items():
        if token not in vocabulary:
            raise UserError(
                f"tokenizer: its vocabulary has no {token!r}. Set `tokenizer.special_tokens.{role}` to one it has, or "
                "to one in `tokenizer.add_tokens`."
            )


def _added_tokens(tokenizer: Any) -> dict[str, Any]:
    """Passed on in place of its spelling, a token keeps its options, such as taking the space before it."""
    return {token.content: token for token in tokenizer.added_tokens_decoder.values()}
