"""Building and solving a decision problem, in a browser."""

from playwright.sync_api import expect
from workbench import add_node, add_parent, bar, button, card, fill_grid, press, settled, submit

import sumout


def option(page, decision, name):
    return card(page, decision).locator("button.option").filter(has=page.get_by_text(name, exact=True))


def test_a_decision_problem_is_built_and_solved(page, home):
    """Rain has probability 0.3. A picnic is worth 100 if it stays dry and -200 if not, and staying in is worth 20."""
    page.goto(home)
    page.get_by_text("Draw a new one").click()
    card(page, "Node 1").locator("header").dblclick()
    page.get_by_label("Name", exact=True).fill("Rain")
    fill_grid(page, "Edit the CPT", {"no": "0.7", "yes": "0.3"})
    add_node(page, "Plan", "Decision", Options="home, picnic")
    submit(page, "Add")
    expect(option(page, "Plan", "home")).to_have_text("home–")
    add_node(page, "Joy", "Utility: a table")
    submit(page, "Add")
    add_parent(page, "Plan")
    add_parent(page, "Rain")
    joys = {"home, no": "20", "home, yes": "20", "picnic, no": "100", "picnic, yes": "-200"}
    fill_grid(page, "Edit the utility", {f"utility, {case}": joy for case, joy in joys.items()})
    expect(card(page, "Plan").locator(".worth")).to_have_text(["20", "10"])
    expect(option(page, "Plan", "home")).to_contain_class("best")
    expect(card(page, "Joy")).to_contain_text("Expected20")

    button(page, "Explain").click()
    card(page, "Rain").locator("header").click()
    worth = page.get_by_label("What a test is worth")
    expect(worth).to_contain_text("Knowing Rain for sure before Plan is worth 56.")  # 0.7 * 80
    worth.get_by_text("A test that is sometimes wrong").click()
    worth.get_by_label("Right if no").fill("80")
    press(page, "Enter")
    expect(worth).to_contain_text("This test is worth 38.2.")  # 0.7 * 0.8 * 80 - 0.3 * 0.1 * 220

    card(page, "Rain").locator(".port").drag_to(card(page, "Plan").locator("header"))
    expect(card(page, "Joy")).to_contain_text("Expected76")
    card(page, "Plan").locator("header").click()
    expect(page.get_by_label("Policy").locator("tbody strong")).to_have_text(["picnic", "home"])
    expect(page.get_by_label("Risk profile").locator(".ranked")).to_have_text("2030.0%10070.0%")


def test_decisions_are_taken_in_turn_from_the_keyboard(page, opened):
    opened(sumout.example("wildcatter"))
    strategy = page.get_by_label("Best strategy")
    expect(strategy).to_contain_text("22.5expected utilityTest: yes")
    bar(page, "Result", "diffuse").click()
    expect(page.get_by_role("alert")).to_contain_text("Result = diffuse can be known only once Test has been decided")
    button(page, "Take “yes”").press("Enter")
    expect(strategy).to_contain_text("−10expected utilityDrill: no")
    button(page, "Clear Test").press("Enter")
    button(page, "Clear it too").press("Enter")
    expect(strategy).to_contain_text("22.5expected utility")
    press(page, "/", *"test", "Enter", "2")
    expect(button(page, "Clear Test")).to_be_visible()
    expect(page.locator("#findings")).not_to_contain_text("P(findings)")
    press(page, "Escape", "c")
    settled(page)
    strategy.get_by_text("Risk and memory").press("Enter")
    press(page, "Tab", *"300", "Enter")
    expect(strategy).to_contain_text("10.89")
    page.reload()
    expect(strategy).to_contain_text("10.89certainty equivalent")
    button(page, "Count only the mean").click()
    expect(strategy).not_to_contain_text("certainty equivalent")


def test_decisions_whose_order_is_open_can_each_know_only_their_parents(page, opened):
    """If B went second, it would remember the coin that only A sees."""
    coin, guesses = sumout.Discrete("Coin", {0: 0.5, 1: 0.5}), [0, 1]
    decisions = [sumout.Decision("A", guesses, ["Coin"]), sumout.Decision("B", guesses)]
    opened(sumout.Network([coin, *decisions, sumout.Utility("Right", formula="(A == Coin) + (B == Coin)")]))
    button(page, "Let each decision know only its parents").click()
    expect(page.get_by_label("Best strategy")).to_contain_text("1.5expected utility")
    expect(page.get_by_label("Best strategy")).to_contain_text("B: any option")
