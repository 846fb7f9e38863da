"""Book numbers."""


def normalise(text: str) -> str:
    """The 13 digits of an ISBN-13, which may be written with hyphens or spaces.

    Raises ValueError unless it has 13 digits, starts with 978 or 979, and ends in
    the right check digit.
    """
    digits = text.replace("-", "").replace(" ", "")
    if len(digits) != 13 or not (digits.isascii() and digits.isdigit()):
        raise ValueError("an ISBN has 13 digits")
    if not digits.startswith(("978", "979")):
        raise ValueError("an ISBN starts with 978 or 979")
    total = sum(int(digit) * (3 if at % 2 else 1) for at, digit in enumerate(digits))
    if total % 10 != 0:
        raise ValueError("the ISBN's check digit is wrong")
    return digits
