description: |
  Write unit tests for `normalise` in library/isbn.py, in tests/test_isbn.py. Do not change the function.
repo: ../library
level: 1
kind: unit-test
files_expected: [tests/test_isbn.py]
success_criteria:
  - The tests pass.
  - They would fail if the function broke any promise of its docstring.
planted_bugs:
  - |
    diff --git a/library/isbn.py b/library/isbn.py
    --- a/library/isbn.py
    +++ b/library/isbn.py
    @@ -7,7 +7,7 @@ def normalise(text: str) -> str:
         Raises ValueError unless it has 13 digits, starts with 978 or 979, and ends in
         the right check digit.
         """
    -    digits = text.replace("-", "").replace(" ", "")
    +    digits = text.replace("-", "")
         if len(digits) != 13 or not (digits.isascii() and digits.isdigit()):
             raise ValueError("an ISBN has 13 digits")
         if not digits.startswith(("978", "979")):
  - |
    diff --git a/library/isbn.py b/library/isbn.py
    --- a/library/isbn.py
    +++ b/library/isbn.py
    @@ -10,7 +10,7 @@ def normalise(text: str) -> str:
         digits = text.replace("-", "").replace(" ", "")
         if len(digits) != 13 or not (digits.isascii() and digits.isdigit()):
             raise ValueError("an ISBN has 13 digits")
    -    if not digits.startswith(("978", "979")):
    +    if not digits.startswith("978"):
             raise ValueError("an ISBN starts with 978 or 979")
         total = sum(int(digit) * (3 if at % 2 else 1) for at, digit in enumerate(digits))
         if total % 10 != 0:
  - |
    diff --git a/library/isbn.py b/library/isbn.py
    --- a/library/isbn.py
    +++ b/library/isbn.py
    @@ -13,6 +13,6 @@ def normalise(text: str) -> str:
         if not digits.startswith(("978", "979")):
             raise ValueError("an ISBN starts with 978 or 979")
         total = sum(int(digit) * (3 if at % 2 else 1) for at, digit in enumerate(digits))
    -    if total % 10 != 0:
    +    if total < 0:
             raise ValueError("the ISBN's check digit is wrong")
         return digits
  - |
    diff --git a/library/isbn.py b/library/isbn.py
    --- a/library/isbn.py
    +++ b/library/isbn.py
    @@ -15,4 +15,4 @@ def normalise(text: str) -> str:
         total = sum(int(digit) * (3 if at % 2 else 1) for at, digit in enumerate(digits))
         if total % 10 != 0:
             raise ValueError("the ISBN's check digit is wrong")
    -    return digits
    +    return text
reference: |
  diff --git a/tests/test_isbn.py b/tests/test_isbn.py
  new file mode 100644
  --- /dev/null
  +++ b/tests/test_isbn.py
  @@ -0,0 +1,28 @@
  +import pytest
  +
  +from library.isbn import normalise
  +
  +
  +@pytest.mark.parametrize(
  +    "text", ["9780000000002", "978-0-00-000000-2", "978 0 00 000000 2"]
  +)
  +def test_separators_are_dropped(text):
  +    assert normalise(text) == "9780000000002"
  +
  +
  +def test_the_newer_prefix_is_taken():
  +    assert normalise("9790000000001") == "9790000000001"
  +
  +
  +@pytest.mark.parametrize(
  +    ("text", "why"),
  +    [
  +        ("978000000000", "13 digits"),
  +        ("978000000000X", "13 digits"),
  +        ("9770000000003", "starts with"),
  +        ("9780000000003", "check digit"),
  +    ],
  +)
  +def test_what_is_no_isbn_is_refused(text, why):
  +    with pytest.raises(ValueError, match=why):
  +        normalise(text)
