"""What a `mask` job needs of the machine."""

START_MB = 150
# The layout takes about 120 bytes a document, and a chunk of the default size holds 3 million at most.
LAYOUT_MB_PER_TEXT_MB, MOST_LAYOUT_MB = 120, 380


def memory_mb(text_bytes: int) -> int:
    """An upper estimate, for rows of 16 ids or more. The worst chunks are millions of tiny rows, or one huge one."""
    text_mb = text_bytes / 10**6
    return int(START_MB + min(LAYOUT_MB_PER_TEXT_MB * text_mb, MOST_LAYOUT_MB) + 5 * text_mb)
