"""What a `tokenize` job needs of the machine."""


def memory_mb(text_bytes: int) -> int:
    return 600 + 6 * text_bytes // 10**6
