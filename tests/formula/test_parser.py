import pytest

from sumout import Formula, ModelError, Utility
from sumout.formula.parser import parse
from sumout.formula.tree import references


@pytest.mark.parametrize(
    ("text", "position", "reason"),
    [
        ("1 + X.real", 5, "no attributes"),
        ("__import__('os')", 1, "no function"),
        ("import os", 1, "invalid syntax"),
        ("2 * Normall(0, 1)", 5, "Did you mean Normal?"),
        ("1 + 9**9**9", 5, "too large"),
        ("(" * 10_000 + "1" + ")" * 10_000, 201, "nested"),
        ("-" * 20_000 + "X", 1, "nested"),
        ("-" * 150 + "X", 102, "nested"),
        ("X" * 60_000, 50_001, "longer"),
        ("1e999", 1, "too large"),
        ("[x for x in y]", 1, "holds only"),
        ("(lambda: 1)()", 1, "holds only"),
        ("X[0]", 1, "holds only"),
        ("f'{X}'", 1, "holds only"),
        ("  größe +\n X ^ 2", 1 + 2, r"write \*\*"),
        ("größe + log(1, 2)", 9, "takes 1"),
        ("Gamma(2, 1)", 1, r"Gamma\(shape=..., scale=...\)"),
        ("Normal(0, mean=1)", 1, r"Normal\(mean, sd\)"),
        ("X + Normal(0, -1)", 5, "sd of 0 or more"),
        ("0 < Normal(0, 1) < 1", 1, "node of its own"),
        ("X # + Y", 3, "no meaning"),
        ("`X + 1", 1, "no meaning"),
        ("X +", 4, "missing at its end"),
        ("Y = 2 * X", 3, "right side"),
        ("X > 1 && Y", 8, "as words"),
        ("X > 1 ? 2 : 3", 7, "5 if Load > 2 else 1"),
        ("IF(X > 1, 2, 3)", 1, "5 if Load > 2 else 1"),
        ("S == “wet”", 6, "straight quotes"),
        ("Blood pressure", 7, "backticks"),
        ("1,5 * X", 1, "1200.5"),
        ("", 1, "invalid syntax"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_not_in_the_language_is_refused_with_its_position(text, position, reason):
    with pytest.raises(ModelError, match=f"(?s)The formula of 'F', at position {position}\\b.*{reason}"):
        Formula("F", text)


@pytest.mark.parametrize(("weight", "text"), [(2, "2 * A"), (-2, "-2 * A")])
def test_a_sum_of_one_term_is_written_with_its_sign(weight, text):
    assert str(Utility("U", weights={"A": weight}).expression) == text


def test_nothing_is_run(tmp_path):
    with pytest.raises(ModelError):
        Formula("F", f"open({str(tmp_path / 'made')!r}, 'w')")
    assert not list(tmp_path.iterdir())


def test_chained_comparisons_cannot_multiply_without_limit():
    text = "X"
    for _ in range(40):
        text = f"(0 < {text} < 1)"
    with pytest.raises(ModelError, match="terms"):
        parse(text)


def test_any_name_can_be_written():
    tree = parse("`Blood pressure` + `lambda` * µ - `a``b` + (温度 == '`x`')")
    assert references(tree) == ("Blood pressure", "lambda", "µ", "a`b", "温度")
    assert parse(str(tree)) == tree


@pytest.mark.parametrize(
    "text",
    [
        "a - (b - c) + d / (e * f)",
        "(-a) ** 2 + -a ** 2 + (a ** b) ** c",
        "(a if b else c) if (d if e else f) else g if h else 1.5",
        "not (a or b) and (c < d) == e",
        "Weibull(shape=1.5, scale=max(a, b, 1)) * Normal(0, pi())",
        "'low' if True else 'high'",
    ],
)
def test_a_tree_prints_as_it_was_written(text):
    assert str(parse(text)) == text
