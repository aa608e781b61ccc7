"""Keep track, through the template, of the control tokens that a message spells. They must stay text.

A mark goes after the first character of each spelling. The template carries it along, wherever it puts the text.
A string that ends in the beginning of a spelling is marked too, since what follows it might complete the token.
"""

import re
import secrets
from collections.abc import Collection
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np
import pyarrow.compute as pc

from shardsmith.core.conversations import Conversation
from shardsmith.core.ragged import Ragged
from shardsmith.core.texts import to_arrow

# Digits pass unchanged through `tojson`, `trim` and changes of case. No id depends on which they are.
MARK = str(10**24 + secrets.randbelow(10**24))

SPACE_IN_JSON = r"(?:\pZ|\x{85}|\\[fnrt]|\\u00[01].)"


class Escaper:
    def __init__(self, controls: Collection[str]) -> None:
        spellings = sorted(spelling for spelling in controls if len(spelling) > 1)
        self._spellings = tuple(spellings)
        beginnings = sorted({spelling[:stop] for spelling in spellings for stop in range(1, len(spelling))})
        firsts = "".join(re.escape(beginning) for beginning in beginnings if len(beginning) == 1)
        # Only the first character is consumed, so that spellings which overlap are all found.
        whole_or_cut = rf"{_any_of(spellings)}|{_any_of(beginnings)}\s*\Z"
        self._in_string = re.compile(rf"(?=[{firsts}])(?={whole_or_cut})." if spellings else "(?!)", re.DOTALL)
        self._in_json = rf'{_any_of(_as_json(spellings))}|{_any_of(_as_json(beginnings))}{SPACE_IN_JSON}*"[,:}}\]]'

    def suspects(self, stored: Ragged) -> np.ndarray:
        """For conversations as JSON, whether each may need marks. This is far quicker than `escape`."""
        found = pc.match_substring_regex(to_arrow(stored), self._in_json)
        return np.from_dlpack(found.cast("uint8")).astype(bool)

    def escape(self, conversation: Conversation) -> Conversation:
        return Conversation(self._escape(conversation.messages), self._escape(conversation.tools))

    def unescape(self, stretches: list[str]) -> tuple[list[str], list[int]]:
        """The stretches without marks, and where in their joined text a marked character starts a whole spelling."""
        parts = "".join(stretches).split(MARK)
        text, ends = "".join(parts), accumulate(map(len, parts[:-1]))
        marked = [end - 1 for end in ends if text.startswith(self._spellings, end - 1)]
        return [stretch.replace(MARK, "") for stretch in stretches], marked

    def _escape(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._in_string.sub(rf"\g<0>{MARK}", value)
        if isinstance(value, list):
            return list(map(self._escape, value))
        if isinstance(value, dict):
            return {self._escape(key): self._escape(item) for key, item in value.items()}
        return value


def _any_of(strings: list[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, strings))})"


def _as_json(strings: list[str]) -> list[str]:
    return [msgspec.json.encode(string).decode()[1:-1] for string in strings]
