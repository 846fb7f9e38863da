"""Arithmetic in whole cents."""


def split(cents: int, ways: int) -> list[int]:
    """Shares that add up to `cents` and differ by at most one, the larger first."""
    if ways < 1:
        raise ValueError("it must be split at least one way")
    share, rest = divmod(cents, ways)
    return [share + 1] * rest + [share] * (ways - rest)
