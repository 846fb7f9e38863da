import hello


def test_greets_by_name() -> None:
    assert hello.greet("Zoë") == "Hello, Zoë!"


def test_greets_the_world_without_one() -> None:
    assert hello.greet() == "Hello, world!"
