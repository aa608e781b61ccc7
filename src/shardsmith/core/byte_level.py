"""Byte-level BPE spells a visible byte as itself, and the others as the characters from U+0100 on."""

_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = sorted(set(range(256)) - set(_VISIBLE))

# The byte that each code point stands for.
BYTE_OF = {**{byte: byte for byte in _VISIBLE}, **dict(enumerate(_OTHERS, start=0x100))}
