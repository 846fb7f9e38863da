"""Minutes, as people write them."""

import re


def parse(text: str) -> int:
    """The minutes in `2h`, `45m` or `1h30m`, in either case.

    Anything else is a ValueError, and so is a duration of zero.
    """
    match = re.fullmatch(r"(?:(\d+)h)?(?:(\d+)m)?", text.lower())
    if not match:
        raise ValueError(f"{text!r} is not a duration such as 1h30m")
    minutes = int(match[1] or 0) * 60 + int(match[2] or 0)
    if minutes == 0:
        raise ValueError("a duration must be longer than zero")
    return minutes


def show(minutes: int) -> str:
    hours, rest = divmod(minutes, 60)
    return f"{hours}:{rest:02}"
