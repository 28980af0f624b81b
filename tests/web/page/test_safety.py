"""Labels and other sites, in a browser."""

import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

from playwright.sync_api import expect
from workbench import assert_shows, bar, card, press

import sumout
from sumout import Discrete, Network

FLU = sumout.example("flu")


def test_labels_are_only_ever_text(page, opened):
    markup = "<img src=x onerror=window.ran=true>"
    root = Discrete(markup, {markup: 0.3, "__proto__": 0.7}, description=markup)
    copy = Discrete.from_array("__proto__", ["constructor", "1"], [[1, 0], [0.2, 0.8]], [markup])
    opened(net := Network([root, copy], title=markup, description=markup))
    expect(card(page, markup).locator("header")).to_have_text(markup)
    bar(page, "__proto__", "constructor").click()
    assert_shows(page, net.given({"__proto__": "constructor"}), markup)
    page.get_by_label("Find a node").fill("img")
    press(page, "Enter")
    expect(page.get_by_label("Most sensitive parameters")).to_contain_text(markup)
    bar(page, "__proto__", "1").click()
    bar(page, markup, markup).click()
    expect(page.get_by_role("alert")).to_contain_text(markup)
    press(page, "e", "Escape", "t")
    expect(page.get_by_role("dialog")).to_contain_text(markup)
    assert page.evaluate("[window.ran, document.querySelectorAll('img:not(.brand img)').length]") == [None, 0]


def test_no_token_or_another_origin_is_refused(page, home):
    assert page.goto(home.split("?")[0]).status == 401
    expect(page.locator("body")).to_contain_text("Open the link that sumout serve printed")

    class Blank(SimpleHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    models = home.replace("/?", "/api/models?")
    before = page.request.get(models).json()
    with HTTPServer(("127.0.0.1", 0), Blank) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        script = "url => fetch(url, {method: 'POST', mode: 'no-cors', body: new Blob(['{}'])}).catch(() => {})"
        page.evaluate(script, models)
        assert page.evaluate("url => fetch(url).then(() => 'read', () => 'refused')", models) == "refused"
        assert page.request.get(models, headers={"Origin": page.evaluate("origin")}).status == 403
        page.goto("about:blank")
        other.shutdown()
    assert page.request.get(models).json() == before
