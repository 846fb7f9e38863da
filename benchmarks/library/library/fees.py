"""What a late return costs."""

from datetime import date

CENTS_A_DAY = 25
MOST_CENTS = 1000


def late_fee(due: date, returned: date) -> int:
    """In cents. A book may still be returned on the day that it is due."""
    days_late = max((returned - due).days, 0)
    return min(days_late * CENTS_A_DAY, MOST_CENTS)
