from stats import mean, spread


def test_mean():
    assert mean([2, 4, 9]) == 5
    assert mean([7]) == 7


def test_spread():
    assert spread([3, 10, 4]) == 7
