import pytest

import sumout
from sumout import FormulaError, FormulaText, ModelError


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ('A+AB if B=="A" else  A', {"A": "x y"}, '`x y`+AB if B=="A" else  `x y`'),
        ("größe *\n  `a``b`", {"a`b": "if", "größe": "Size"}, "Size *\n  `if`"),
        ("Gamma(scale=shape, shape=log(log))", {"shape": "K", "log": "L"}, "Gamma(scale=K, shape=log(L))"),
        ("0 < X < 1 or X in (3, 4)", {"X": "Y"}, "0 < Y < 1 or Y in (3, 4)"),
        ("Previous(A) + A[t-2] + A", {"A[t-1]": "B c[t-1]", "A[t-2]": "B[t-2]"}, "`B c`[t-1] + B[t-2] + A"),
    ],
)
def test_a_rename_touches_only_the_variable(text, names, expected):
    renamed = FormulaText(text).renamed(names)
    assert str(renamed) == expected
    assert renamed.variables == tuple(names.get(name, name) for name in FormulaText(text).variables)


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ('"a" if S == " A" and T == "a" else "b"', "ab", ['"', "b"], r'"a" if S == "\"" and T == "a" else "b"'),
        ("'b' != S or S not in ('a', 'b')", "ab", "ac", """"c" != S or S not in ('a', "c")"""),
        ("S == 2 or S == 1", [1, 2], [1, "two"], 'S == "two" or S == 1'),
        ("3 * S", [1, 2], [1, "5"], "3 * S"),
        ("1 if S else 0", [False, True], [False, "on"], '1 if (S == "on") else 0'),
        ("S", "ab", "ac", "S"),
    ],
)
def test_states_are_renamed_where_the_variable_is_compared(text, old, new, expected):
    assert str(FormulaText(text).restated("S", list(old), list(new), dict(zip(old, new, strict=True)))) == expected


def test_a_change_of_meaning_is_refused():
    with pytest.raises(ModelError, match="names the state 'b'"):
        FormulaText('S == "b"').restated("S", ["a", "b"], ["a"], {"a": "a"})
    with pytest.raises(ModelError, match="as texts"):
        FormulaText("S == T").restated("S", ["a", "b"], ["a", "c"], {"a": "a", "b": "c"})


def test_a_fault_has_its_position():
    with pytest.raises(FormulaError) as caught:
        FormulaText("  é + Nrmal(0, 1)")
    assert caught.value.position == 6


def test_a_renamed_utility_names_its_new_parents():
    stock = sumout.Decision("Stock", [1, 2])
    for utility in (sumout.Utility("U", formula="3 * Stock"), sumout.Utility("U", weights={"Stock": 3})):
        renamed = sumout.Network([stock, utility])["U"].renamed("V", ["Held"])
        assert "Stock" not in f"{renamed.formula} {renamed.weights}"
        assert sumout.Network([stock.renamed("Held", []), renamed])["V"].to_table().array.tolist() == [3, 6]
