"""`animate --random` shows what it draws, and runs what it shows."""

import re

import pytest

import chaoskit as ck


@pytest.fixture
def film(cli, monkeypatch):
    """The values and the seed that a command prints, and what it gives to be filmed."""
    calls = []
    monkeypatch.setattr(ck, "animate", lambda result, path, **style: calls.append((result, style)))

    def run(flags=""):
        first, second, *_ = cli(f"animate --random --t-max 0.1 {flags}").stdout.splitlines()
        values = {name: float(x) for name, x in re.findall(r"(\w+)=([^ ,]+)", first)}
        return values, second.split()[-1], *calls[-1]

    return run


def test_each_pendulum_is_new_and_its_seed_repeats_it(film):
    values, seed, result, style = film()
    assert list(values) == ["theta1", "theta2", "omega1", "omega2", "m1", "m2", "l1", "l2"]
    assert {name: float(x) for name, x in ck.starts_of(result).coords.items()} == values
    assert style["caption"].startswith(f"seed {seed}: θ₁ = ")
    assert f"l₂ = {values['l2']:g} m" in style["caption"]
    assert len({seed, film()[1], film()[1]}) > 1
    assert film(f"--seed {seed}")[0] == values


def test_values_can_be_held_or_given_a_range(film):
    free = film("--seed 1")[0]
    values, _, result, _ = film("--seed 1 --set m1=3 --range l2=40cm:41cm --fan 2")
    assert result.m1 == 3 and 0.4 <= values.pop("l2") <= 0.41
    assert values == {name: x for name, x in free.items() if name not in ("m1", "l2")}


def test_an_invalid_draw_is_repeated(film):
    for seed in range(3):
        values, _, result, _ = film(f"jack-box --seed {seed} --range arm=0.1:9")
        assert result.status == 0 and 2 * values["arm"] < values["side"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("lorenz", "--range x="),
        ("--sample 3", "leave out --sample"),
        ("--set m1=-1", "requires m1 > 0"),
        ("--range thet1=1:2", "did you mean 'theta1'"),
        ("--set m1=1 --range m1=1:2", "given twice"),
    ],
)
def test_what_cannot_be_drawn_is_refused(cli, flags, words):
    assert words in cli(f"animate --random {flags}", code=2).stderr
