"""What a `mask` job asks of the scheduler."""


def memory_mb(text_bytes: int) -> int:
    """An upper estimate of the job's peak memory."""
    return 150 + 10 * text_bytes // 10**6
