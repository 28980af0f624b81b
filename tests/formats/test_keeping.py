"""Saving a loaded model: what its file held beyond the model stays, follows the edits, or is named."""

import pickle

import numpy as np
import pytest
from file_structure import differences, structure

import sumout
from sumout import Discrete, Formula, Network, NoisyMax, Scenario, Utility

pytestmark = pytest.mark.filterwarnings("ignore::sumout.Notice")

XDSL = """<?xml version="1.0" encoding="ISO-8859-1"?>
<!-- A pump -->
<smile version="1.0" id="Pump7" numsamples="500">
	<nodes>
		<cpt id="Wear" diagtype="target" ranked="true">
			<state id="bad" label="F1" fault="true" />
			<state id="some" label="F2" />
			<state id="none" default="true" />
			<probabilities>0.10 0.20 0.70</probabilities>
			<property id="part">P-12</property>
		</cpt>
		<deterministic id="Noise" diagtype="observation">
			<state id="loud" />
			<state id="calm" />
			<parents>Wear</parents>
			<resultingstates>loud calm calm</resultingstates>
		</deterministic>
		<cpt id="Dust">
			<state id="much" />
			<state id="little" />
			<probabilities>.5 .5</probabilities>
		</cpt>
	</nodes>
	<observationcost>
		<node id="Dust"><parents>Wear</parents><cost>3 2 1</cost></node>
	</observationcost>
	<cases>
		<case name="Worn" category="Old"><evidence node="Wear" state="bad" /></case>
	</cases>
	<extensions>
		<genie version="1.0" app="GeNIe 4" name="Pump">
			<textbox><caption>Caf\xe9 pump</caption></textbox>
			<submodel id="Inner">
				<node id="Wear">
					<name>Wear</name>
					<interior color="ff0000" />
					<position>100 100 161 130</position>
					<state id="bad"><fix>Grease it</fix></state>
				</node>
			</submodel>
			<node id="Noise"><name>Heard</name><position>100 200 160 230</position></node>
			<node id="Dust"><name>Dust</name><position>300 100 360 130</position></node>
			<arccomment parent="Wear" child="Noise">Bearings</arccomment>
		</genie>
	</extensions>
</smile>
"""
NET = """% A pump
net { label = "Pump"; HR_Color_Utility = "36"; }
node Wear {
    states = ("bad" "some" "none");  % worst first
    position = (100.5 100); ID = "Wear";
    HR_State_0 = "Caf\xe9 grade"; HR_State_2 = "As new";
}
potential (Wear) { data = (0.10 0.20 0.70); experience = 40; }
node Noise { label = "Heard"; states = ("loud" "calm"); position = (100 200); HR_LinkMode = "[Wear:1]"; }
potential (Noise | Wear) {
    model_nodes = ();
    model_data = (if (Wear == "bad", "loud", "calm"));
    data = ((1 0)  % Wear=bad
            (0 1)  % measured by the foreman
            (0 1));  % Wear=none
}
% Dust was added later
node Dust { states = ("much" "little"); position = (300 100); }
potential (Dust) { data = (.5 .5); }
"""
DNE = """// ~->[DNET-1]->~
bnet Pump {
visual V2 { NodeSet Parts {Color = 0xff0000;}; };
node Wear {
	states = (bad, some, none);
	statetitles = ("Caf\xe9 grade", "", "As new");
	levels = (2, 1, 0);
	parents = ();
	probs = (0.10, 0.20, 0.70);
	numcases = 40;
	evidence = #1;
	belief = (0, 1, 0);
	visual V2 { center = (100, 100); height = 3; };
	};
node Noise {
	chance = DETERMIN;
	states = (loud, calm);
	parents = (Wear);
	inputs = (W);
	functable = (loud, calm, calm);  // Wear ;
	equation = "Noise (W) =\\nW == bad ? loud : calm";
	title = "Heard";
	belief = (0, 1);
	visual V2 { center = (100, 200); link 1 { path = ((100, 120), (50, 150), (100, 180)); }; };
	};
node Dust { states = (much, little); parents = (); probs = (.5, .5); visual V2 { center = (300, 100); }; };
node Note { kind = CONSTANT; title = "Check weekly"; };
NodeSet Parts {Nodes = (Wear, Dust);};
ElimOrder = (Dust, Noise, Wear);
};
"""
FILES = {"xdsl": XDSL, "net": NET, "dne": DNE}
each_format = pytest.mark.parametrize("format", FILES)


class Saved:
    def __init__(self, original, model, path, format, **options):
        with sumout.collect_notices() as notices:
            sumout.save(model, path, format, **options)
        self.data, self.said, self.model = path.read_bytes(), " ".join(notices), sumout.load(path)
        self.text = self.data.decode("latin-1")
        self._original, self._format = original, format

    @property
    def differences(self):
        return differences(*(structure(data, self._format) for data in (self._original, self.data)))


@pytest.fixture
def edited(tmp_path, load_text):
    """Load a text, change its model and save it. Unless `same` is false, it must read back as the changed model."""

    def edited(format, change, text=None, to=None, same=True, **options):
        original = text if isinstance(text, bytes) else (text or FILES[format]).encode("latin-1")
        model = change(load_text(original))
        saved = Saved(original, model, tmp_path / "saved", to or format, **options)
        assert saved.model == model or not same
        return saved

    return edited


def remade(net, *nodes, without=(), **renames):
    """The network with these nodes changed or added, others removed, and others renamed."""
    kept = {node.name: node for node in (*net.all_nodes, *nodes) if node.name not in without}
    renamed = (n.renamed(renames.get(n.name, n.name), [renames.get(p, p) for p in n.parents]) for n in kept.values())
    return Network(renamed, title=net.title, description=net.description).with_scenarios_of(net, names=renames)


def refilled(node, array, states=None, parents=None):
    parents = node.parents if parents is None else parents
    return Discrete.from_array(node.name, states or node.states, array, parents, **node.notes)


def with_wear(net, states, rows):
    """`rows` has the old state whose numbers each state takes."""
    prior = net["Wear"].array[rows]
    wear = refilled(net["Wear"], prior / prior.sum() if len(rows) != 3 else prior, states)
    return remade(net, wear, refilled(net["Noise"], net["Noise"].array[rows]))


NEW = Discrete("New", {"a": 0.25, "b": 0.75})


@each_format
@pytest.mark.parametrize(("encoding", "end"), [("latin-1", "\r\n"), ("utf-8-sig", "\n"), ("utf-16", "\r\n")])
def test_untouched_text_stays_byte_for_byte(edited, format, encoding, end):
    original = FILES[format].replace("\n", end).encode(encoding)
    same = edited(format, lambda net: pickle.loads(pickle.dumps(net)), original)
    assert (same.data, same.said) == (original, "")
    grown = edited(format, lambda net: remade(net, NEW.with_notes(position=(7, 9))), original)
    assert grown.data.decode(encoding).count("\n") == grown.data.decode(encoding).count(end)
    assert grown.said == ""
    lines = iter(grown.data.decode(encoding).replace("(New, ", "(").splitlines())
    assert all(line in lines for line in FILES[format].splitlines())


@each_format
def test_letters_that_the_encoding_lacks_are_kept(edited, format):
    saved = edited(format, lambda net: net.replace(net["Dust"].with_notes(title="灰尘")))
    assert ("now in UTF-8" in saved.said) == (format != "xdsl")
    assert "Café".encode("latin-1" if format == "xdsl" else "utf-8") in saved.data


@each_format
def test_a_new_node_without_a_position_is_put_beside_the_others(edited, format):
    saved = edited(format, lambda net: remade(net, NEW), same=False)
    assert saved.model["New"].position[0] > saved.model["Dust"].position[0] + 100
    assert saved.said == ""


@pytest.mark.parametrize(
    ("format", "went", "came"),
    [
        ("xdsl", "100 100 161 130", "9 35 71 65"),
        ("net", "100.5 100 )", "40 50 )"),
        ("dne", "100 , 100 )", "40 , 50 )"),
    ],
)
def test_a_move_changes_one_position(edited, format, went, came):
    saved = edited(format, lambda net: net.replace(net["Wear"].with_notes(position=(40, 50))))
    old, (new,) = saved.differences
    assert new.endswith(came)
    assert [each.endswith(went) for each in old if "link 1" not in each] == [True]
    assert saved.said == ("The saved file no longer has the bends of an arc into 'Noise'" if format == "dne" else "")


@each_format
def test_a_renamed_node_keeps_all_that_it_had(edited, format):
    saved = edited(format, lambda net: remade(net, Wear="Play", Noise="Hum"))
    assert saved.text == FILES[format].replace("Wear", "Play").replace("Noise", "Hum")
    assert saved.said == ""


@each_format
def test_two_nodes_may_swap_their_names(edited, format):
    saved = edited(format, lambda net: remade(net, Wear="Dust", Dust="Wear"))
    swapped = FILES[format].replace("Wear", "\0").replace("Dust", "Wear").replace("\0", "Dust")
    assert saved.text == swapped.replace("% Wear was added", "% Dust was added")


@each_format
def test_a_renamed_state_keeps_all_that_it_had(edited, format):
    def change(net):
        changed = with_wear(net.with_scenarios({}), ["awful", "some", "none"], [0, 1, 2])
        return changed.with_scenarios_of(net, states={"Wear": {"bad": "awful"}})

    saved = edited(format, change)
    assert (
        saved.text.split()
        == FILES[format]
        .replace("bad", "awful")
        .replace('"none");', '"none" );')
        .replace('("awful" "some', '( "awful" "some')
        .split()
    )
    assert saved.said == ""


@pytest.mark.parametrize(
    ("format", "gone", "kept", "named"),
    [
        (
            "xdsl",
            ["F1", " fault=", "Grease", "<cost>", '"target"'],
            ['id="some" label="F2"', 'default="true"', "P-12", "<resultingstates>calm calm<"],
            ["label or diagnosis settings", "target of diagnosis", "cost of observing 'Dust'"],
        ),
        (
            "net",
            ["grade", "experience", "model_data", "foreman"],
            ['HR_State_1 = "As new"', "% worst first"],
            ["description of a state", "experience counts of 'Wear'", "expression of 'Noise'", "comments in the table"],
        ),
        (
            "dne",
            ["grade", "numcases", "belief", "equation"],
            ['("", "As new")', "levels = (1, 0)", "evidence = #0", "(#1,  // Wear=some", "inputs = (W)"],
            ["title or comment of a state", "experience counts", "stored beliefs", "equation of 'Noise'"],
        ),
    ],
)
def test_what_a_removed_state_makes_invalid_goes_and_is_named(edited, format, gone, kept, named):
    saved = edited(format, lambda net: with_wear(net, ["some", "none"], [1, 2]))
    assert [text for text in (*gone, "bad") if text in saved.text] == []
    assert [text for text in kept if text not in saved.text] == []
    assert [text for text in named if text not in saved.said] == []


def test_reordered_states_take_their_labels_along(edited):
    saved = edited("xdsl", lambda net: with_wear(net, ["none", "bad", "some"], [2, 0, 1]))
    assert saved.differences[0] >= {"smile Pump7/nodes/cpt Wear/probabilities: 0.10 0.20 0.70"}
    assert not [each for each in saved.differences[0] if "/state " in each]


def test_a_state_added_in_the_place_of_a_removed_one_inherits_nothing(edited):
    def change(net):
        return remade(
            net,
            refilled(net["Wear"], [0.3, 0.7, 0], ["bad", "some", "odd"]),
            refilled(net["Noise"], np.eye(2)[[0, 1, 1]]),
        )

    assert "default=" not in edited("xdsl", change).text


@each_format
def test_nothing_of_a_removed_node_remains(edited, format):
    saved = edited(format, lambda net: remade(net, refilled(net["Noise"], [0.1, 0.9], parents=[]), without=["Wear"]))
    assert [text for text in ("Wear", "bad", "Bearings", "grade", "link 1", "(W)") if text in saved.text] == []
    assert ("deterministic form of 'Noise'" in saved.said) == (format != "net")
    assert "Dust" not in edited(format, lambda net: remade(net, without=["Dust"])).text


@each_format
def test_a_parent_that_stood_later_in_the_file(edited, format):
    def change(net):
        return remade(net, refilled(net["Noise"], [net["Noise"].array] * 2, parents=["Dust", "Wear"]))

    saved = edited(format, change)
    if format == "dne":
        assert "inputs = (Dust, W)" in saved.text
        assert "link 2 {" in saved.text
    else:
        declared, used = ('<cpt id="Dust"', "<parents>Dust") if format == "xdsl" else ("node Dust", "| Dust")
        assert saved.text.index(declared) < saved.text.index(used)
    assert "original file" not in saved.said


@each_format
def test_a_node_that_is_made_anew_takes_the_place_of_its_namesake(edited, format):
    saved = edited(format, lambda net: net.replace(Discrete("Wear", {"bad": 0.5, "some": 0.5, "none": 0})), same=False)
    assert saved.model["Wear"].position[1] in (100, 115)
    assert ("F1" if format == "xdsl" else "grade") in saved.text
    saved = edited(format, lambda net: net.replace(Discrete("Dust", {"x": 1})), same=False)
    assert "what it held about the earlier 'Dust'" in saved.said


@each_format
def test_a_fitted_structure_keeps_its_file(edited, format):
    saved = edited(format, lambda net: sumout.fit(net, net.sample(50, seed=0)))
    assert "Café" in saved.text
    assert "original file" not in saved.said


def test_what_a_model_was_made_without_is_named(edited):
    saved = edited("xdsl", lambda net: Network(net.nodes))
    assert "the network's title, which the model lacks; the case 'Worn'" in saved.said


def test_a_noisy_max_node_whose_states_are_turned_keeps_their_labels(edited):
    def change(net):
        leak = {"some": 0.2, "none": 0.1}
        return net.replace(
            NoisyMax("Wear", ["bad", "some", "none"], {"Dust": {"much": leak}}, leak, **net["Wear"].notes)
        )

    saved = edited("xdsl", change)
    assert '<noisymax id="Wear" diagtype="target"' in saved.text
    assert "<resultingstates>calm calm loud<" in saved.text
    assert edited("xdsl", lambda net: remade(net, Wear="Play"), saved.data).text.count('label="F1" fault="true"') == 1


def test_an_equation_is_written_again_when_its_parent_ceases_to_be_one(edited, data):
    def change(net):
        return net.replace(Discrete("u_d", {"0.2": 0.5, "1": 0.5}, **net["u_d"].notes))

    saved = edited("xdsl", change, (data / "formats/xdsl/smile-hybrid-tutorial8.xdsl").read_bytes(), same=False)
    assert "toa*Choose(u_d,0.2,1)" in saved.text
    assert "original file" not in saved.said


def test_letters_that_would_pass_for_another_encoding_are_kept(edited):
    saved = edited("net", lambda net: net.replace(net["Dust"].with_notes(title="Ïðèâåò ìèð, ýòî ïûëü íà íàñîñå")))
    assert "foreman" in saved.text


def test_equations_are_renamed_as_they_were_spelt(edited, data):
    original = (data / "formats/xdsl/smile-hybrid-tutorial8.xdsl").read_bytes()
    saved = edited("xdsl", lambda net: remade(net, toa="outside"), original)
    assert saved.data == original.replace(b"toa", b"outside")
    saved = edited("xdsl", lambda net: remade(net, Formula("Twice", "2 * tma", position=(9, 9))), original, same=False)
    assert saved.differences[0] == set()
    assert saved.model["Twice"].parents == ("tma",)


@pytest.mark.parametrize(
    "name",
    ["decisions/genie-weighted.xdsl", "decisions/unbbayes-mildew.net", "formats/dne/netica-id-cost-of-testing.dne"],
)
@pytest.mark.parametrize("by_state", [False, True])
def test_a_formula_over_a_files_utilities_keeps_its_worth(edited, data, name, by_state):
    net = sumout.load(data / name)
    chance = next(node for node in net.nodes if node.role == "chance")
    term, weight = net.utilities[-1].name, f"(3 if {chance.name} == {chance.states[0]!r} else 2)"
    total = Utility("Total", formula=f"{weight} * {term}") if by_state else Utility("Total", weights={term: 3})
    saved = edited(name.rpartition(".")[2], lambda net: remade(net, total), (data / name).read_bytes(), same=False)
    assert saved.model.decide().expected_utility == pytest.approx(remade(net, total).decide().expected_utility)
    assert "original file" not in saved.said
    assert ("written as tables" in saved.said) == (by_state or not name.endswith("xdsl"))


def test_a_sum_of_utilities_that_depends_on_a_state_stays_until_it_is_changed(edited):
    utilities = """<utility id="U"><parents>Dust</parents><utilities>1 2</utilities></utility>
        <mau id="M"><parents>Wear U</parents><weights>1 2 3</weights></mau></nodes>"""
    text = XDSL.replace("</nodes>", utilities)
    saved = edited("xdsl", lambda net: remade(net, Wear="Play"), text)
    assert (saved.text, saved.said) == (text.replace("Wear", "Play"), "")
    saved = edited("xdsl", lambda net: net.replace(Utility.from_array("U", [5, 7], ["Dust"])), text)
    assert saved.model.decide().expected_utility == pytest.approx(6 * (0.1 + 0.4 + 2.1))
    assert ("<weights>1 2 3<" in saved.text, saved.said) == (True, "")
    turned = NoisyMax("Wear", ["bad", "some", "none"], {}, {"some": 0.2, "none": 0.7})
    saved = edited("xdsl", lambda net: net.replace(turned), text, same=False)
    assert saved.model.decide().expected_utility == pytest.approx(1.5 * (0.1 + 0.4 + 2.1))
    assert "original file" not in saved.said
    changed = Utility("M", formula="U * (4 if Wear == 'bad' else 1)")
    saved = edited("xdsl", lambda net: net.replace(changed), text, same=False)
    assert saved.model.decide().expected_utility == pytest.approx(1.5 * (0.4 + 0.9))
    assert "formula or weights of 'M'" in saved.said
    assert "Café" in saved.text


@pytest.mark.parametrize(
    ("format", "table"),
    [
        ("net", "data = (((0.25 0.75)  % Dust=much  Wear=bad"),
        ("net", "(0.0 1.0)));  % Dust=little  Wear=none\n }"),
        ("dne", "// loud  calm\n\t\t(((0.25, 0.75),  // Dust=much  Wear=bad"),
    ],
)
def test_a_table_that_is_written_again_has_captions_if_it_had(edited, format, table):
    text = FILES[format].replace("  % Wear=none\n", " ").replace("functable = (loud", "functable = // loud\n(loud")
    rows = [[[0.25, 0.75]] * 3, [[0, 1]] * 3]
    saved = edited(format, lambda net: remade(net, refilled(net["Noise"], rows, parents=["Dust", "Wear"])), text)
    assert table in saved.text
    assert "original file" not in saved.said


def test_the_comments_on_a_cost_go_with_it_and_with_nothing_else(edited):
    arc = '<arccomment parent="Wear" child="Dust" cost="true">Dearer</arccomment>'
    text = XDSL.replace("</genie>", f"{arc}</genie>").replace(
        "Dust</name>", "Dust</name><costcomment>Fee</costcomment>"
    )
    saved = edited("xdsl", lambda net: remade(net, refilled(net["Dust"], np.eye(2), parents=["Noise"])), text)
    assert (arc in saved.text, "Fee" in saved.text, saved.said) == (True, True, "")
    saved = edited("xdsl", lambda net: with_wear(net, ["some", "none"], [1, 2]), text)
    assert [text for text in ("Dearer", "Fee", "Bearings") if text in saved.text] == ["Bearings"]


def test_a_new_node_is_drawn_before_the_comments_on_arcs(edited):
    text = XDSL.replace("</submodel>", "").replace("<arccomment", "</submodel><arccomment")
    saved = edited("xdsl", lambda net: remade(net, NEW.with_notes(position=(7, 9))), text)
    assert saved.text.index("</submodel>") < saved.text.index('<node id="New">') < saved.text.index("<arccomment")


def test_hugins_settings_for_other_arcs_outlive_a_node(edited):
    saved = edited("net", lambda net: remade(net, without=["Dust"]), NET.replace("[Wear:1]", "[Dust:0][Wear:1]"))
    assert ('HR_LinkMode = "[Wear:1]"' in saved.text, saved.said) == (True, "")


def test_a_file_in_agrums_order_is_written_in_genies(edited):
    table = "<parents>Wear Noise</parents><probabilities>0 1 .1 .9 .2 .8 .3 .7 .4 .6 .5 .5"
    saved = edited("xdsl", lambda net: net, XDSL.replace("GeNIe 4", "aGrUM 1.0").replace("<probabilities>.5 .5", table))
    assert "0.0 1.0 0.3 0.7 0.1 0.9" in saved.text
    assert "GeNIe's order" in saved.said


def test_cases_are_scenarios(edited, load_text):
    assert load_text(XDSL.encode("latin-1")).scenarios == {"Worn": Scenario({"Wear": "bad"})}
    scenarios = {"First": Scenario({"Dust": "much"}), "Renamed": Scenario({"Wear": "bad"})}
    saved = edited("xdsl", lambda net: net.with_scenarios(scenarios))
    assert ('<case name="Renamed" category="Old">' in saved.text, saved.said) == (True, "")
    assert list(edited("xdsl", lambda net: net.with_scenarios(scenarios), afresh=True).model.scenarios) == [*scenarios]
    others = {"Set": Scenario(do={"Dust": "much"}), "Either": Scenario({"Wear": ["bad", "some"]})}
    saved = edited("xdsl", lambda net: net.with_scenarios(scenarios | others), same=False)
    assert saved.model.scenarios == scenarios
    assert "the scenarios 'Set', 'Either'" in saved.said
    assert "the scenarios 'Worn'" in edited("xdsl", lambda net: net, to="net", same=False).said


@pytest.mark.parametrize(
    ("format", "kinds"),
    [
        (
            "xdsl",
            "text boxes, submodels, colours, state labels, diagnosis settings, costs, saved cases, comments, "
            "properties, display settings and other settings",
        ),
        ("net", "colours, equations, experience counts, comments and other settings"),
        (
            "dne",
            "text boxes, colours, state labels, stored findings, equations, experience counts, state values, "
            "node sets, display settings and other settings",
        ),
    ],
)
def test_another_format_names_what_the_original_held(edited, format, kinds):
    said = edited(format, lambda net: net, to="json").said
    assert said == f"The {kinds} of the original file are not kept. Save as .{format} to keep them"
    assert f"The {kinds} of the original" in edited(format, lambda net: net, afresh=True, same=False).said


@pytest.mark.parametrize("format", ["xdsl", "net", "dne", "bif", "xmlbif", "dsc"])
def test_a_file_that_sumout_wrote_holds_nothing_more(edited, tmp_path, format):
    nodes = [Discrete("Age", {"very young": 0.5, "old": 0.5}, title="Years", position=(40, 30)), NEW]
    sumout.save(Network(nodes, title="People"), path := tmp_path / "own", format)
    assert edited(format, lambda net: net, path.read_bytes(), to="json").said == ""


def test_nodes_from_two_files_are_written_afresh(edited, load_text):
    other = load_text(NET.replace("Dust", "Sand").encode("latin-1"))["Sand"]
    saved = edited("net", lambda net: remade(net, other), same=False)
    assert "of the original files are not kept, since the nodes come from several" in saved.said
    saved = edited("dne", lambda net: remade(net, other))
    assert "Check weekly" in saved.text
    assert "colours" in saved.said


def test_a_file_that_cannot_be_changed_in_place_is_written_afresh(edited):
    saved = edited("dne", lambda net: remade(net, Dust="Note"))
    assert "text boxes" in saved.said
    assert "it has a constant named 'Note'" in saved.said


@pytest.mark.parametrize("format", ["xdsl", "net", "dne", "dsc"])
def test_a_name_with_spaces_becomes_an_id_and_a_title(tmp_path, format):
    nodes = [Discrete("Node 1", {"a": 1}), Discrete("Node_1", {"a": {"b": 1}}, parents=["Node 1"])]
    saved = Saved(None, Network(nodes), tmp_path / "model", format)
    assert [(node.name, node.title, node.parents) for node in saved.model.nodes] == [
        ("Node_1_2", "Node 1", ()),
        ("Node_1", None, ("Node_1_2",)),
    ]
    assert "'Node_1_2' in place of 'Node 1'" in saved.said


def test_a_state_with_spaces_becomes_an_id_and_a_label(edited):
    def change(net):
        return remade(net, refilled(net["Noise"], net["Noise"].array, ["very loud", "calm"]))

    saved = edited("xdsl", change)
    assert '<state id="very_loud" label="very loud" />' in saved.text
    assert "<resultingstates>very_loud calm calm<" in saved.text
    assert "'very loud' as labels" in saved.said
    saved = edited("dne", change, same=False)
    assert saved.model["Noise"].states == ("very_loud", "calm")
    assert 'statetitles = ("very loud", "")' in saved.text
    assert "'very_loud', with 'very loud'" in saved.said


def test_a_drawing_whose_y_grows_upwards_is_turned_for_other_tools(edited, load_text):
    by_hugin = NET.replace("HR_Color_Utility", "HR_Compile_Compress")
    assert [load_text(text.encode("latin-1"))["Wear"].y_is_up for text in (NET, by_hugin)] == [False, True]
    turned = edited("net", lambda net: net, by_hugin, to="xdsl", same=False).model
    assert [node.position[1] for node in turned.nodes] == [200, 100, 200]
    afresh = edited("net", lambda net: net, by_hugin.replace("100.5", "100"), afresh=True)
    assert afresh.model["Wear"].y_is_up
    assert edited("net", lambda net: net, afresh.data, to="json").said == ""


CARRIED = {
    "bif": """// Made by a script
        network "Pump" { property author Ann ; }
        variable "A" { type discrete[2] { "x" "y" }; property "unit = mm" ; // the first
          property "observed x" ; }
        variable "B" { type discrete[2] { "u" "v" }; }
        probability ( "A" ) { table 0.5 0.5 ; }
        probability ( "B" "A" ) { table 0.6 0.1 0.4 0.9 ; property source survey
        }""",
    "xmlbif": """<!-- Made by a script --><BIF><NETWORK><NAME>Pump</NAME><PROPERTY>author Ann</PROPERTY>
        <VARIABLE><NAME>A</NAME><VALUE>x</VALUE><VALUE>y</VALUE><PROPERTY>unit = mm</PROPERTY><!-- the first -->
          <PROPERTY>observed x</PROPERTY></VARIABLE>
        <VARIABLE><NAME>B</NAME><VALUE>u</VALUE><VALUE>v</VALUE></VARIABLE>
        <PROBABILITY><FOR>A</FOR><TABLE>0.5 0.5</TABLE></PROBABILITY>
        <PROBABILITY><FOR>B</FOR><GIVEN>A</GIVEN><TABLE>0.6 0.1 0.4 0.9</TABLE><PROPERTY>source survey</PROPERTY>
        </PROBABILITY></NETWORK></BIF>""",
    "dsc": """// Made by a script
        trouble network "Pump"
        service { note: "author Ann"; }
        node A { type: discrete[2] = { "x", "y" }; unit = mm; // the first
        }
        node B { type: discrete[2] = { "u", "v" }; note: "source survey"; }
        probability (A) { 0.5, 0.5; }
        probability (B | A) { (0): 0.6, 0.4; (1): 0.1, 0.9; }""",
}


@pytest.mark.parametrize("format", CARRIED)
def test_properties_and_comments_are_carried_over(edited, format):
    saved = edited(format, lambda net: remade(net, NEW, A="C"), CARRIED[format])
    marks = ["Made by a script", "author Ann", "unit = mm", "the first", "source survey"]
    assert ([saved.text.count(mark) for mark in marks], saved.said) == ([1] * 5, "")
    assert edited(format, lambda net: net, saved.data).data == saved.data
    assert "survey" not in edited(format, lambda net: remade(net, without=["B"]), CARRIED[format]).text
    assert "comments" in edited(format, lambda net: net, CARRIED[format], to="json").said


@pytest.mark.parametrize("format", ["bif", "xmlbif"])
def test_a_property_that_names_an_old_state_is_dropped(edited, format):
    def change(net):
        return remade(net, refilled(net["A"], [0.5, 0.5], ["z", "y"]), refilled(net["B"], net["B"].array))

    saved = edited(format, change, CARRIED[format])
    assert "observed" not in saved.text
    assert "names the old states of 'A'" in saved.said


def test_a_plain_network_may_name_a_node_like_an_earlier_step_of_another(tmp_path):
    now = sumout.Discrete("Oil price", {"low": 0.5, "high": 0.5})
    before = sumout.Discrete("Oil price[t-1]", {"low": 0.3, "high": 0.7})
    child = sumout.Discrete.from_array("Fare", ["low", "high"], [[0.9, 0.1], [0.2, 0.8]], [before.name])
    with pytest.warns(sumout.Notice, match="plain names"):
        sumout.save(sumout.Network([now, before, child]), tmp_path / "fares.xdsl")
    loaded = sumout.load(tmp_path / "fares.xdsl")
    assert [loaded[parent].title for parent in loaded["Fare"].parents] == ["Oil price[t-1]"]
