"""The answers about a target, in a browser."""

from playwright.sync_api import expect
from workbench import bar, card

import sumout

FLU = sumout.example("flu")


def test_the_side_panel(page, opened):
    opened(FLU)
    card(page, "Flu").locator("header").click()
    card(page, "Allergy").locator("header").click(modifiers=["Shift"])
    expect(page.get_by_label("Independence")).to_contain_text("Flu and Allergy are independent.")
    bar(page, "Nose", "yes").click()
    expect(page.get_by_label("Independence")).to_contain_text("Open path: Flu → Sinus ← Allergy")
    post = FLU.given({"Nose": "yes"})
    expect(page.get_by_label("Why")).to_contain_text(f"+{100 * (post.marginal('Flu')['yes'] - 0.1):.1f} pts")
    expect(page.get_by_label("What to check next")).to_contain_text(
        f"{post.value_of_information('Flu').bits.max():.3f}"
    )
    best = post.most_probable(over=["Flu", "Allergy", "Sinus"])[0]
    expect(page.get_by_label("Most probable explanations")).to_contain_text(f"{100 * best.probability:.1f}%")
    page.get_by_label("Most sensitive parameters").get_by_role("button").first.click()
    expect(page.get_by_role("dialog", name="Flu")).to_be_visible()
