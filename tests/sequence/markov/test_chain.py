import itertools
import math
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sumout import ClassChain, ContextTree, HiddenMarkov, MarkovChain
from sumout.errors import DataError, ImpossibleEvidence, ModelError, Notice, TooLarge

pytestmark = pytest.mark.filterwarnings("ignore::sumout.errors.Notice")

SMOOTHINGS = ["none", "additive", "kneser-ney"]
corpora = st.lists(st.lists(st.sampled_from(["a", "b", "c", None]), max_size=25), min_size=1, max_size=4).filter(
    lambda sequences: any(map(any, sequences))
)


def random_chain(order, seed, states="abc"):
    random = np.random.default_rng(seed)
    contexts = itertools.product(states, repeat=order)
    return MarkovChain({c: dict(zip(states, random.dirichlet([1] * len(states)), strict=True)) for c in contexts})


def histories(sequence, order):
    """Each symbol with what is known before it, where ^ is the start."""
    past = ("^",)
    for symbol in sequence:
        if symbol is not None:
            yield past[max(len(past) - order, 0) :], symbol
        past = () if symbol is None else (*past, symbol)


def kneser_ney(sequences, order):
    """Interpolated Kneser-Ney with three discounts, in dictionaries."""
    counts = defaultdict(Counter)
    for sequence in sequences:
        for context, symbol in histories(sequence, order):
            counts[context][symbol] += 1
    for length in range(order, 0, -1):
        for context in [c for c in counts if len(c) == length]:
            counts[context[1:]].update(counts[context].keys())
    discounts = []
    for length in range(order + 1):
        n = Counter(k for context, row in counts.items() if len(context) == length for k in row.values())
        y = n[1] / (n[1] + 2 * n[2])
        discounts.append([0] + [k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3)])

    def probability(context, symbol):
        lower = probability(context[1:], symbol) if context else 1 / len(counts[()])
        if not (row := counts.get(context)):
            return lower
        d = discounts[len(context)]
        return (row[symbol] - d[min(row[symbol], 3)] + lower * sum(d[min(k, 3)] for k in row.values())) / row.total()

    return probability


def spellings(model, sequence):
    """The log-probability of spelling the unseen symbols, letter by letter and then an end."""
    letters = Counter("".join(f"{state}$" for state in model.states))
    unseen = "".join(f"{symbol}$" for symbol in sequence if symbol is not None and symbol not in model.states)
    return sum(math.log((letters[letter] + 1) / (letters.total() + 256)) for letter in unseen)


def test_kneser_ney_agrees_with_its_definition():
    random = np.random.default_rng(0)
    *train, test = [(random.zipf(1.4, 300) % 900).tolist() for _ in range(21)]
    train[0][100] = test[50] = None
    chain, oracle = MarkovChain.fit(train, 2, smoothing="plain-kneser-ney"), kneser_ney(train, 2)
    expected = sum(math.log(oracle(*pair)) for pair in histories(test, 2))
    assert chain.log_probability(test) == pytest.approx(expected + spellings(chain, test), rel=1e-12)


def test_additive_smoothing():
    chain = MarkovChain.fit(["aabac"], 2, alpha=0.5)
    assert chain.next("aa")["b"] == pytest.approx(1.5 / 2.5)
    assert chain.next("ca")["b"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(("size", "order"), [(2, 0), (2, 3), (2, 70), (300, 1), (300, 8), (5000, 12)])
def test_counts_agree_with_a_counter(size, order):
    random = np.random.default_rng(size)
    sequences = [random.integers(size, size=n).tolist() * 2 for n in (0, 1, 3000, 50)]
    sequences[2][40] = None
    expected = Counter(p for s in sequences for p in histories(s, order) if len(p[0]) == order and "^" not in p[0])
    table = MarkovChain.fit(sequences, order).counts()
    found = {((c,) if order == 1 else c, symbol): n for c, symbol, n in table.itertuples(index=False)}
    assert found == expected


@given(corpora, st.integers(0, 3), st.sampled_from(SMOOTHINGS))
def test_short_sequences_agree_with_enumeration(sequences, order, smoothing):
    chain = MarkovChain.fit(sequences, order, smoothing=smoothing)
    joint = {}
    for sequence in itertools.product(chain.states, repeat=4):
        steps = [chain.next(sequence[:i]) for i in range(4)]
        assert [sum(step.values()) for step in steps] == pytest.approx([1] * 4)
        joint[sequence] = math.prod(step[symbol] for step, symbol in zip(steps, sequence, strict=True))
    scores = np.exp(chain.score(list(joint)).each)
    assert scores == pytest.approx(list(joint.values()))
    assert smoothing == "none" or scores.min() > 0
    best = max(joint, key=joint.get)
    gapped = [None, best[1], None, best[3]]
    fitting = [p for sequence, p in joint.items() if sequence[1::2] == best[1::2]]
    assert math.exp(chain.log_probability(gapped)) == pytest.approx(sum(fitting))
    assert joint[tuple(chain.fill(gapped))] == pytest.approx(joint[best])
    last = [sum(p for sequence, p in joint.items() if sequence[3] == state) for state in chain.states]
    assert chain.forecast([], 4).loc[4].tolist() == pytest.approx(last)
    assert list(chain.next([None] * 3).values()) == pytest.approx(last)


@pytest.mark.parametrize("order", [0, 1, 2, 3])
def test_agrees_with_its_network(order):
    for chain in random_chain(order, 1), MarkovChain.fit([random_chain(2, 1).sample(60, 0)], order):
        posterior = chain.to_network(6).given({"X1": "b", "X3": "a", "X5": "c"})
        sequence = ["b", None, "a", None, "c"]
        assert chain.log_probability(sequence) == pytest.approx(posterior.log_evidence)
        assert chain.next(sequence).to_dict() == pytest.approx(posterior.marginal("X6").to_dict())


@given(corpora, corpora, st.integers(0, 3), st.sampled_from(SMOOTHINGS))
def test_updating_equals_fitting_to_both(first, second, order, smoothing):
    updated = MarkovChain.fit(first, order, smoothing=smoothing).update(second)
    whole = MarkovChain.fit(first + second, order, smoothing=smoothing)
    probes = list(itertools.product(whole.states, repeat=4))
    assert updated.score(probes).each == pytest.approx(whole.score(probes).each)


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_samples_follow_the_model(smoothing):
    chain = MarkovChain.fit(["abacabbcaab"], 2, smoothing=smoothing)
    seen = MarkovChain.fit([chain.sample(60_000, 0)], 2, smoothing="none")
    for context in "ab", "ca", "bc":
        assert np.asarray(seen.next(context)) == pytest.approx(np.asarray(chain.next(context)), abs=0.03)
    assert chain.sample(30, 1, prefix="ab") == chain.sample(30, 1, prefix="ab")


@pytest.mark.parametrize("criterion", ["held-out", "bic"])
@pytest.mark.parametrize("order", [0, 1, 2, 3])
def test_a_known_order_is_recovered(order, criterion):
    chain = MarkovChain.fit([random_chain(order, 2).sample(6000, 0)], "auto", criterion=criterion)
    assert chain.order == order
    assert chain.selection["p_value"][order] > 0.01
    assert (chain.selection["p_value"].iloc[:order] < 1e-6).all()


def test_memory_that_skips_orders_is_found():
    source = MarkovChain({c: {c[0]: 0.9, 1 - c[0]: 0.1} for c in itertools.product([0, 1], repeat=5)})
    assert MarkovChain.fit([source.sample(20_000, 0)], "auto").order == 5


def test_ten_million_symbols_do_not_underflow():
    chain = MarkovChain({"a": {"a": 0.9, "b": 0.1}, "b": {"a": 0.1, "b": 0.9}}, initial="a")
    assert chain.log_probability("ab" * 5_000_000) == pytest.approx(9_999_999 * math.log(0.1), rel=1e-12)


def test_a_long_gap_does_not_underflow():
    chain = MarkovChain({"on": {"on": 0.5, "off": 0.5}, "off": {"off": 1}}, initial="on")
    assert chain.log_probability(["on", *[None] * 4999, "on"]) == pytest.approx(5000 * math.log(0.5))
    with pytest.raises(ImpossibleEvidence):
        chain.fill(["off", None, "on"])


def test_a_gap_is_no_state_and_is_not_bridged():
    chain = MarkovChain.fit([["x", "y", None, "y", "x"]])
    assert chain.states == ("x", "y")
    assert chain.counts().to_numpy().tolist() == [["x", "y", 1], ["y", "x", 1]]


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_a_last_symbol_that_appears_nowhere_else(smoothing):
    with pytest.warns(Notice, match="Nothing ever follows 'z'"):
        chain = MarkovChain.fit(["ababz"], smoothing=smoothing)
    assert chain.matrix.sum(axis=1) == pytest.approx([1, 1, 1])


def test_sequences_shorter_than_the_order():
    chain = MarkovChain.fit(["ab", ""], 3)
    assert len(chain.sample(2, 0)) == len(random_chain(3, 0).sample(2, 0)) == 2
    assert chain.log_probability("") == 0
    assert chain.sample(0) == chain.fill([]) == []
    with pytest.raises(DataError, match="no symbols"):
        chain.perplexity("")


def test_an_unseen_symbol_costs_what_an_uncounted_state_would_and_its_spelling():
    chain = MarkovChain.fit(["abab"], states="abc")
    spelling = math.log(1 / 262 * 4 / 262)  # of 256 bytes, three letters and three ends: a new letter, and an end
    with pytest.warns(Notice, match="never saw 'z'"):
        assert chain.log_probability("azb") == pytest.approx(chain.log_probability("acb") + spelling)
    assert chain.fill(["z", "a", None]) == ["z", "a", "b"]
    assert MarkovChain.fit(["abab"], smoothing="none").log_probability("az") == -math.inf
    with pytest.raises(DataError, match="no state 'z'"):
        random_chain(1, 0).log_probability("az")


@pytest.mark.parametrize(
    "fit",
    [
        lambda data: MarkovChain.fit(data, 2),
        lambda data: MarkovChain.fit(data, smoothing="additive"),
        lambda data: ContextTree.fit(data, 1, price=0),
        lambda data: ClassChain.fit(data, 3, mix=0.5),
        lambda data: HiddenMarkov.fit(data, 1, restarts=1),
    ],
)
def test_less_training_does_not_win_by_knowing_fewer_words(fit):
    words = [f"w{rank * 7919}" for rank in np.random.default_rng(0).zipf(1.3, 5000) % 3000]
    scores = [fit([words[:n]]).score([words[4000:]]) for n in (10, 100, 4000)]
    assert scores[0].perplexity > scores[1].perplexity > scores[2].perplexity
    assert scores[0].unseen == sum(word not in words[:10] for word in words[4000:])


def test_an_order_that_was_chosen_is_not_kept_in_silence():
    with pytest.raises(ModelError, match="say order=1"):
        MarkovChain.fit(["ab" * 20], "auto").update(["aab" * 99])


def test_an_order_too_large(monkeypatch):
    with pytest.raises(TooLarge, match="at most"):
        MarkovChain.fit(["abab"], 10**9)
    monkeypatch.setattr("sumout.memory.budget", lambda: 1 << 26)
    with pytest.raises(TooLarge, match="lower order"):
        MarkovChain.fit(["ab" * 100_000], 60)


@pytest.mark.parametrize(
    ("transitions", "initial", "message"),
    [
        ({"a": {"a": 0.5}}, None, "sums to 0.5"),
        ({"a": {"b": 1}}, None, "no row for 'b'"),
        ({("a", "a"): {"b": 1}}, None, r"no row for \('a', 'b'\)"),
        ({"a": {"a": 1}}, {"b": 1}, "'b' is not a state"),
        ({"a": {"a": 1}, ("a", "a"): {"a": 1}}, None, "same number"),
        ([[1.0]], None, "from_array"),
    ],
)
def test_invalid_probabilities(transitions, initial, message):
    with pytest.raises(ModelError, match=message):
        MarkovChain(transitions, initial)


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
@pytest.mark.parametrize(("order", "size"), [(0, 3), (1, 3), (2, 3), (2, 41)])
@pytest.mark.parametrize("context", [[0, "new"], ["new", 1], [0, None], [None, 1]])
def test_a_forecast_agrees_with_next_after_a_gap_or_an_unseen_symbol(smoothing, order, size, context):
    chain = MarkovChain.fit(
        [[0, 1, *np.random.default_rng(0).integers(0, size, 60)]], order, smoothing=smoothing, states=range(size)
    )
    first = np.asarray(chain.next(context))
    second = sum(p * np.asarray(chain.next([*context, state])) for state, p in enumerate(first) if p)
    assert chain.forecast(context, 2).to_numpy() == pytest.approx(np.array([first, second]))
    assert sum(chain.long_run(context).values()) == pytest.approx(1)


def test_a_chain_is_rebuilt_from_its_alphabet_and_counts():
    chain = MarkovChain.fit(["abaab"], smoothing="none")
    rebuilt = MarkovChain.from_rows(chain.alphabet, *chain.tallies.leaves(), "none")
    assert dict(rebuilt.next("a")) == pytest.approx({"a": 1 / 3, "b": 2 / 3})
