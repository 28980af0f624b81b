import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sumout
from sumout import DataError, Discrete, FormatError, Graph, ModelError, Network, Notice, TooLarge
from sumout.data import inputs

LEVELS = ["low", "mid", "high"]
MIXED = [("group", "x"), ("group", "y"), ("x", "y"), ("group", "flag")]


def mixed_rows(n, seed=0, offset=0.0):
    rng = np.random.default_rng(seed)
    group = rng.choice(["a", "b", "c"], n)
    x = rng.normal(group == "a", 1)
    y = np.where(group == "b", 2 * x, -x) + rng.normal(3, 0.5, n)
    return pd.DataFrame({"group": group, "x": x + offset, "y": y, "flag": rng.random(n) < 0.2 + 0.5 * (group == "c")})


def assert_same(first, second):
    for a, b in zip(first.nodes, second.nodes, strict=True):
        assert (a.name, a.parents, getattr(a, "states", None)) == (b.name, b.parents, getattr(b, "states", None))
        np.testing.assert_allclose(a.array, b.array, rtol=1e-9, atol=1e-12)
    assert first.provenance.log_likelihood == pytest.approx(second.provenance.log_likelihood)


def test_declared_states_keep_their_order_and_an_unseen_row_is_uniform():
    rows = pd.DataFrame([("low", "low")] * 3 + [("low", "mid")] + [("mid", "mid")] * 2, columns=["P", "C"])
    third = np.full((3, 3), 1 / 3)
    nodes = [Discrete.from_array("P", LEVELS, third[0], title="Parent"), Discrete.from_array("C", LEVELS, third, ["P"])]
    from_network = sumout.fit(Network(nodes, title="Levels"), rows, prior=0)
    for net in (from_network, sumout.fit([("P", "C")], rows.astype(pd.CategoricalDtype(LEVELS)), prior=0)):
        assert net["C"].states == net["P"].states == tuple(LEVELS)
        np.testing.assert_allclose(net["C"].array, [[0.75, 0.25, 0], [0, 1, 0], [1 / 3] * 3])
    assert (from_network.title, from_network["P"].title) == ("Levels", "Parent")
    smoothed = sumout.fit(Network(nodes), rows, prior=1)
    np.testing.assert_allclose(smoothed["C"].array[0], (np.array([3, 1, 0]) + 1 / 9) / (4 + 1 / 3))


def test_a_lone_variable_survives_saving(tmp_path):
    rows = pd.DataFrame({"A": list("xxyy"), "B": list("uvuu"), "L": ["on", "off", "off", "off"]})
    sumout.save(sumout.fit(Graph([("A", "B")], nodes=["L"]), rows, prior=0), tmp_path / "m.json")
    net = sumout.load(tmp_path / "m.json")
    assert len(net) == 3
    assert net.given().marginal("L")["on"] == 0.25


def test_a_network_says_what_its_cells_mean(tmp_path):
    (tmp_path / "t.csv").write_text("region,gene,version,age\nNA,AA,1.1,5\nEU,Aa,1.10,18\nNA,aa,1.10,70\nNA,aa,1.10,\n")
    states = {"Region": ["NA", "EU"], "Gene": ["AA", "Aa", "aa"], "Version": ["1.1", "1.10"]}
    nodes = [Discrete(name, dict.fromkeys(each, 1 / len(each))) for name, each in states.items()]
    like = Network([*nodes, Discrete("Age", {"child": 0.5, "adult": 0.5}, cuts=[18])])
    net = sumout.fit(like, tmp_path / "t.csv", prior=0)
    assert [node.array[0] for node in net.nodes] == pytest.approx([0.75, 0.25, 0.25, 1 / 3])
    assert net["Age"].cuts == (18,)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_each_case_is_a_least_squares_fit(offset):
    rows = mixed_rows(600, offset=offset)
    net = sumout.fit(MIXED, rows)
    for group, part in rows.groupby("group"):
        line, case = stats.linregress(part.x - offset, part.y), net["y"].cases[group,]
        residuals = part.y - line.intercept - line.slope * (part.x - offset)
        assert (case.weights["x"], case.sd) == pytest.approx((line.slope, residuals.std(ddof=0)), rel=1e-6)
        assert case.intercept + case.weights["x"] * offset == pytest.approx(line.intercept, abs=1e-5)


def test_a_thin_case_borrows_and_no_sd_is_zero():
    rows = pd.DataFrame({"g": pd.Categorical(list("aaaabccc"), list("abcd")), "x": [1.5, 2, 4, 7, 3, 5, 5, 5]})
    with pytest.warns(Notice, match="borrow the pooled"):
        cases = sumout.fit([("g", "x")], rows, prior=0)["x"].cases
    assert cases["b",] == cases["d",]
    assert (cases["b",].intercept, cases["b",].sd) == pytest.approx((rows.x.mean(), rows.x.std(ddof=0)))
    assert (cases["c",].intercept, cases["c",].sd) == pytest.approx((5, rows.x.std(ddof=0) / 2))


def test_collinear_parents_share_the_weight_whatever_their_units():
    x = np.random.default_rng(0).normal(size=50)
    net = sumout.fit([("a", "y"), ("b", "y")], pd.DataFrame({"a": x, "b": 1e9 * x, "y": 2 * x}))
    assert net["y"].weights == pytest.approx([1, 1e-9])
    assert 0 < net["y"].sds < 1e-5


def test_weights_are_repeats_and_may_be_shares():
    rows = mixed_rows(90)
    rows.loc[::7, "group"] = None
    times = np.arange(90) % 4
    repeated = sumout.fit(MIXED, rows.loc[rows.index.repeat(times)])
    assert_same(sumout.fit(MIXED, rows, weights=times), repeated)
    assert_same(sumout.fit(MIXED, rows.assign(n=times), weights="n"), repeated)
    shares = sumout.fit(MIXED, rows, weights=times / times.sum(), prior=1 / times.sum())
    np.testing.assert_allclose(shares["y"].array, sumout.fit(MIXED, rows, weights=times, prior=1)["y"].array, rtol=1e-3)


def test_a_file_in_chunks_equals_the_frame(tmp_path, monkeypatch):
    rows = mixed_rows(500).sort_values("group", ascending=False)
    rows.loc[::9, "x"] = None
    rows.to_parquet(tmp_path / "t.parquet", index=False)
    whole = sumout.fit(MIXED, rows)
    monkeypatch.setattr(inputs, "_MOST_ROWS", 64)
    assert_same(sumout.fit(MIXED, tmp_path / "t.parquet"), whole)


@pytest.mark.filterwarnings("ignore:.*gained the state")
def test_update_after_loading_equals_fitting_to_both(tmp_path):
    rows = mixed_rows(300).sort_values("group", ascending=False).reset_index(drop=True)
    rows.loc[::11, "y"] = -999
    first = sumout.fit(MIXED, rows[:150], prior=3, missing=-999)
    sumout.save(first, tmp_path / "m.json")
    for net in (sumout.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(first))):
        assert net.provenance == first.provenance
        updated = sumout.update(net, rows[150:])
        assert (first["group"].states, updated["group"].states) == (("b", "c"), ("a", "b", "c"))
        assert_same(updated, sumout.fit(MIXED, rows, prior=3, missing=-999))
        assert (updated.provenance.rows, updated.provenance.blanks) == (300, 28)


def test_update_matches_known_states_and_adds_none_to_declared_ones():
    net = sumout.fit(Graph(nodes=["x"]), pd.DataFrame({"x": ["Yes", "No"]}), prior=0)
    assert sumout.update(net, pd.DataFrame({"X": [" yes", "YES"]}))["x"].table == {"No": 0.25, "Yes": 0.75}
    fixed, strange = sumout.fit(net, pd.DataFrame({"x": ["No"]})), pd.DataFrame({"x": ["Maybe"]})
    with pytest.raises(DataError, match="'Maybe' is not a state"):
        sumout.update(fixed, strange)
    with pytest.warns(Notice, match="no state as missing"):
        assert sumout.update(fixed, strange, unknown="skip") == fixed


def test_update_never_uses_stale_counts(tmp_path):
    rows = mixed_rows(100)
    net = sumout.fit(MIXED, rows)
    other = net.replace(Discrete("group", {"c": 0.2, "b": 0.3, "a": 0.5}))
    sumout.save(other, tmp_path / "m.json")
    for changed in (other, net.do({"group": "a"}), sumout.load(tmp_path / "m.json")):
        with pytest.raises(ModelError, match="'group' changed after"):
            sumout.update(changed, rows)
    with pytest.raises(ModelError, match="no longer agrees"):
        sumout.update(Network(other.nodes, provenance=net.provenance), rows)
    with pytest.raises(ModelError, match="keeps no counts"):
        sumout.update(Network(net.nodes), rows)


@pytest.mark.parametrize(
    ("key", "value"), [("counts", [1, -1, 1]), ("counts", [1]), ("shape", [3, 1]), ("shape", [-1]), ("means", [1])]
)
def test_damaged_statistics_are_refused(tmp_path, key, value):
    path = tmp_path / "m.json"
    sumout.save(sumout.fit(MIXED, mixed_rows(50)), path)
    document = json.loads(path.read_text())
    document["provenance"]["statistics"][0][key] = value
    path.write_text(json.dumps(document))
    with pytest.raises(FormatError, match="m.json"):
        sumout.load(path)


def test_a_number_with_a_discrete_child_is_binned():
    rows, edges = mixed_rows(500), [("y", "x"), ("x", "flag"), ("flag", "group")]
    with pytest.warns(Notice, match="cut into bins"):
        net = sumout.fit(edges, rows[:90], prior=0)  # too few rows to show that anything else is better
    assert net["y"].array == pytest.approx([0.2] * 5)
    assert len(net["x"].cuts) == 4
    assert sumout.fit(edges, rows, kinds={"x": "continuous"})["flag"].kind == "logistic"


def test_a_misspelt_name_is_never_a_hidden_variable():
    rows = pd.DataFrame({"Smoking": list("ynyn"), "Cough": list("ynnn")})
    net = sumout.fit([("Smoking", "Cough")], rows)
    with pytest.raises(DataError, match="'Smokng' has no column.*'Smoking' meant"):
        sumout.fit([("Smoking", "Cough"), ("Smokng", "Cough")], rows)
    with pytest.raises(DataError, match="'Cough' has no column"):
        sumout.fit(net, rows[["Smoking"]])
    for call in (sumout.fit, sumout.update):
        for name in ("Smokng", "Tobacco"):
            with pytest.raises(DataError, match="'Smoking' has no column"):
                call(net, rows.rename(columns={"Smoking": name}))


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_numbers_whose_squares_would_be_lost_are_refused(scale):
    with pytest.raises(DataError, match="other units"):
        sumout.fit(Graph(nodes=["x"]), pd.DataFrame({"x": [scale, 2 * scale]}), kinds={"x": "continuous"})


def test_refusals():
    rows = pd.DataFrame({"A": ["no", "yes"], "B": ["no", "yes"], "x": [0.5, None], "none": None})
    for error, message, structure, options in [
        (ModelError, "first given a DataFrame", rows, {}),
        (ModelError, "no variables", [], {}),
        (ModelError, "prior must be", [("A", "B")], {"prior": -1}),
        (ModelError, "of two states", [("H", "B")], {"hidden": "H"}),
        (DataError, "is empty", [("A", "none")], {"ignore": ["B", "x"]}),
        (DataError, "fewer than two values", [("A", "x")], {"ignore": ["B", "none"]}),
        (DataError, "weight 0", [("A", "B")], {"weights": [0, 0], "ignore": ["x", "none"]}),
    ]:
        with pytest.raises(error, match=message):
            sumout.fit(structure, rows, **options)
    wide = pd.DataFrame(np.eye(70, dtype=int))
    with pytest.raises(TooLarge, match="fewer parents"):
        sumout.fit([(parent, 0) for parent in range(1, 70)], wide)


@pytest.mark.parametrize(("name", "rows"), [("vote.arff", 435), ("soybean.arff.gz", 683)])
def test_published_tables_with_missing_values(data, name, rows):
    path = data / "tables" / name
    *features, target = sumout.read_table(path).columns
    net = sumout.fit([(target, feature) for feature in features] + [(features[1], features[2])], path)
    assert (net.provenance.rows, net.provenance.converged) == (rows, True)


def test_later_tables_are_read_by_the_stored_schema(tmp_path):
    rows = mixed_rows(200).assign(n=np.arange(200) % 3)
    rows.loc[::11, "y"] = -999
    sumout.save(sumout.fit(MIXED, rows[:100], missing=-999, weights="n"), tmp_path / "m.json")
    net, plain = sumout.load(tmp_path / "m.json"), rows.replace(-999, np.nan).drop(columns="n")
    whole = sumout.fit(MIXED, plain, weights=rows.n)
    assert_same(sumout.update(net, rows[100:]), whole)
    assert_same(sumout.fit(net, rows), whole)
    assert sumout.score(net, rows) == pytest.approx(sumout.score(MIXED, plain, weights=rows.n))
    assert sumout.check_graph(net, rows, alpha=0.99) == sumout.check_graph(MIXED, plain, weights=rows.n, alpha=0.99)
    assert sumout.cross_validate(rows, net, folds=2) == sumout.cross_validate(plain, MIXED, weights=rows.n, folds=2)


@pytest.mark.parametrize("form", ["list", "records"])
def test_every_call_takes_every_form_of_data_and_of_graph(form):
    frame = mixed_rows(60)
    rows, net = frame.to_dict(form), sumout.fit(MIXED, frame)
    assert sumout.learn(rows, required=net) == sumout.learn(frame, required=MIXED)
    assert sumout.independence_test(rows, "x", "flag") == sumout.independence_test(frame, "x", "flag")
    assert sumout.update(net, rows) == sumout.update(net, frame)
    for structure in (MIXED, net.graph, net):
        assert sumout.fit(structure, rows) == net
        assert sumout.score(structure, rows) == sumout.score(net, frame)
        assert sumout.check_graph(structure, rows) == sumout.check_graph(net, frame)


def test_a_renamed_network_goes_on_learning():
    rows = pd.DataFrame({"A": list("xxy"), "B": list("uvv")})
    net, other = sumout.fit([("A", "B")], rows), sumout.fit([("C", "B")], rows.rename(columns={"A": "C"}))
    renamed = Network([other["C"].with_notes(title="Sea"), other["B"]], provenance=net.provenance.renamed("A", "C"))
    with pytest.warns(Notice, match="'C' has gained"):
        grown = sumout.update(renamed, {"C": ["z"], "B": ["u"]})
    assert grown["C"].table == pytest.approx({"x": 7 / 15, "y": 4 / 15, "z": 4 / 15})
    assert grown["C"].title == "Sea"


def test_a_network_is_judged_with_the_kinds_that_it_was_fitted_with():
    rows, kinds = pd.DataFrame({"x": np.linspace(0, 1, 40), "A": list("uuuv" * 5 + "uvvv" * 5)}), {"x": [0.5]}
    net = sumout.fit([("x", "A")], rows, kinds=kinds)
    assert sumout.score(net, rows, kinds=kinds) == sumout.score(net.graph, rows, kinds=kinds)
    assert sumout.cross_validate(rows, net, kinds=kinds) == sumout.cross_validate(rows, net.graph, kinds=kinds)
    for call in (sumout.fit, sumout.update, sumout.check_graph):
        with pytest.raises(ModelError, match="keep their kinds"):
            call(net, rows, kinds=kinds)


@pytest.mark.parametrize("again", [{}, {"weights": "n"}, {"weights": [3, 1, 2, 2]}])
def test_stored_weights_count_once(again):
    rows = pd.DataFrame({"A": list("uvuv"), "n": [3, 1, 2, 2]})
    net = sumout.fit(Graph(nodes=["A"]), rows, weights="n", prior=0)
    assert sumout.update(net, rows, **again).provenance.statistics["A"].values.tolist() == [10, 6]
    assert sumout.score(net, rows, "log-likelihood", **again) == pytest.approx(5 * np.log(5 / 8) + 3 * np.log(3 / 8))
    assert sumout.cross_validate(rows, net, folds=2, **again) == sumout.cross_validate(
        rows, net.graph, folds=2, weights="n"
    )
