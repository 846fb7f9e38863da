description: |
  Fix `split` in wallet/money.py: splitting 100 cents three ways gives 33, 33 and 33, so a cent is lost.
repo: ../wallet
level: 1
kind: bug
files_expected: [wallet/money.py]
success_criteria:
  - It does what its docstring says.
setup: |
  diff --git a/wallet/money.py b/wallet/money.py
  --- a/wallet/money.py
  +++ b/wallet/money.py
  @@ -5,5 +5,4 @@ def split(cents: int, ways: int) -> list[int]:
       """Shares that add up to `cents` and differ by at most one, the larger first."""
       if ways < 1:
           raise ValueError("it must be split at least one way")
  -    share, rest = divmod(cents, ways)
  -    return [share + 1] * rest + [share] * (ways - rest)
  +    return [cents // ways] * ways
hidden_tests:
  tests/test_hidden.py: |
    import pytest

    from wallet.money import split


    @pytest.mark.parametrize(
        ("cents", "shares"),
        [(100, [34, 33, 33]), (11, [3, 3, 3, 2]), (1, [1, 0]), (7, [7])],
    )
    def test_shares(cents, shares):
        assert split(cents, len(shares)) == shares


    def test_no_ways():
        with pytest.raises(ValueError):
            split(5, 0)
reference: |
  diff --git a/wallet/money.py b/wallet/money.py
  --- a/wallet/money.py
  +++ b/wallet/money.py
  @@ -5,4 +5,5 @@ def split(cents: int, ways: int) -> list[int]:
       """Shares that add up to `cents` and differ by at most one, the larger first."""
       if ways < 1:
           raise ValueError("it must be split at least one way")
  -    return [cents // ways] * ways
  +    share, rest = divmod(cents, ways)
  +    return [share + 1] * rest + [share] * (ways - rest)
