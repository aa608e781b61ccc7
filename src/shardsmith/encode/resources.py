"""What a `tokenize` job needs of the machine."""


def memory_mb(text_bytes: int) -> int:
    """Enough for a vocabulary of 250,000 pieces on four threads."""
    return 700 + 6 * text_bytes // 10**6
