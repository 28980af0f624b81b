"""The workbench: from a click to the repainted bars, moving about munin, and fifty clients at once."""

import json
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

import sumout

from harness import DATA, print_table, timed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from workbench import CHROMIUM, card, chromium, served, settled

MUNIN = DATA / "networks" / "munin.bif.gz"

CLICK = """async ([name, label]) => {
  const { state, on } = await import("./static/js/base/store.js");
  const { cardOf } = await import("./static/js/stage/cards.js");
  const { reveal } = await import("./static/js/stage/camera.js");
  const painted = () => new Promise((done) => requestAnimationFrame(() => scheduler.postTask(done)));
  reveal(name, state.nodes.size > 120 ? 0.7 : 0);
  do await new Promise((done) => setTimeout(done, 20));
  while (!cardOf(name) || document.querySelector(".gliding"));
  if (!window.answered) on("beliefs", () => window.answered());
  const answer = new Promise((done) => (window.answered = done));
  const start = performance.now();
  cardOf(name).querySelectorAll(".state")[state.nodes.get(name).states.indexOf(label)].click();
  await answer;
  await painted();
  return performance.now() - start;
}"""

GLIDE = """async (zoom) => {
  const { camera, fit, pan, zoomBy } = await import("./static/js/stage/camera.js");
  fit(undefined, true);
  if (zoom) zoomBy(zoom / camera.zoom);
  await new Promise((done) => setTimeout(done, 500));
  const times = [];
  for (let i = 0; i <= 120; i++) {
    times.push(await new Promise((done) => requestAnimationFrame(() => done(performance.now()))));
    pan(12 * Math.cos(i / 19), 12 * Math.sin(i / 19));
    zoomBy(i % 40 < 20 ? 1.01 : 1 / 1.01);
  }
  return times.slice(1).map((time, i) => time - times[i]);
}"""


def replaying(app):
    """The application, but a query that was seen before gets the stored bytes at once: no checks, no inference."""
    replies = {}

    async def wrapped(scope, receive, send):
        if not scope.get("path", "").endswith("/query"):
            return await app(scope, receive, send)
        request, body = {"more_body": True}, b""
        while request.get("more_body"):
            body += (request := await receive())["body"]
        if body not in replies:
            replies[body] = []

            async def whole():
                return {"type": "http.request", "body": body}

            async def keep(message):
                replies[body].append(message)

            await app(scope, whole, keep)
        for message in replies[body]:
            await send(message)

    return wrapped


def serve_replaying():
    from sumout.cli.app import main
    from sumout.web import server

    create_app = server.create_app
    server.create_app = lambda *arguments: replaying(create_app(*arguments))
    main()


def cases(net, n, size):
    """Findings that can occur together."""
    random = np.random.default_rng(0)
    rows = net.sample(n, seed=0).to_dict("records")
    return [{str(name): row[name] for name in random.choice(net.variables, size, replace=False)} for row in rows]


def assert_shown(page, post):
    for name in page.locator(".card").evaluate_all("cards => cards.slice(0, 5).map(card => card.dataset.name)"):
        shown = [float(text.lstrip("<>")) for text in card(page, name).locator(".percent").all_text_contents()]
        assert np.allclose(shown, 100 * np.array(post.marginal(name)), rtol=0, atol=0.1001), name


def clicks(page, net, n_cases):
    """Milliseconds with inference and without. Each case is clicked in twice, and the second time is replayed."""
    times = [], []
    for number, case in enumerate(cases(net, n_cases + 1, 6)):
        for kept in times:
            found = [page.evaluate(CLICK, finding) for finding in case.items()]
            kept += found if number else []  # the first case warms up
            assert_shown(page, net.given(case))
            page.get_by_role("button", name="Clear", exact=True).click()
            settled(page)
    return times


def new_page(browser, link):
    page = browser.new_page(viewport={"width": 1440, "height": 900}, reduced_motion="reduce")
    page.set_default_timeout(120_000)
    page.goto(link)
    settled(page)
    return page


def spread(times):
    return f"{statistics.median(times):.1f}", f"{np.percentile(times, 95):.1f}"


def opening(browser):
    """Seconds from the link of a server that has just started to the first beliefs."""
    with served(MUNIN) as link:
        seconds, page = timed(lambda: new_page(browser, link))
        page.close()
    return seconds


def in_the_browser():
    rows = []
    with chromium("--disable-frame-rate-limit") as browser:
        for name, n_cases in [("alarm", 8), ("hepar2", 8), ("munin", 3)]:
            path = DATA / "networks" / f"{name}.bif.gz"
            with served(path, program=[__file__]) as link, new_page(browser, link) as page:
                full, bare = clicks(page, net := sumout.load(path), n_cases)
            ratio = statistics.median(full) / statistics.median(bare)
            rows.append([name, f"{len(net):,}", *spread(full), spread(bare)[0], f"{ratio:.2f}"])
    header = ["Network", "Variables", "Median", "95th percentile", "Median without inference", "Ratio"]
    print_table("From a click to the repainted bars, in milliseconds", header, rows)

    with chromium() as browser:
        rows = [["Opening the page", f"{1000 * statistics.median(opening(browser) for _ in range(5)):.0f}", ""]]
    with chromium() as browser, served(MUNIN) as link:
        page = new_page(browser, link)
        for view, zoom in [("all 1,041 nodes", 0), ("25%", 0.25), ("45%", 0.45), ("100%", 1)]:
            rows.append([f"A frame of pan and zoom, at {view}", *spread(page.evaluate(GLIDE, zoom))])
    print_table("munin, in milliseconds", ["", "Median", "95th percentile"], rows)


def client(link, asked):
    parts, results = urlsplit(link), []
    connection = HTTPConnection(parts.hostname, parts.port)
    for case in asked:
        start, body = time.perf_counter(), json.dumps({"evidence": case}).encode()
        connection.request("POST", f"/api/models/main/query?{parts.query}", body, {"Content-Type": "application/json"})
        results.append((connection.getresponse().read(), 1000 * (time.perf_counter() - start)))
    connection.close()
    return results


def many_clients(name):
    net = sumout.load(path := DATA / "networks" / f"{name}.bif.gz")
    asked = cases(net, 1000, 5)
    with served(path) as link, ThreadPoolExecutor(50) as pool:
        client(link, asked[:5])
        seconds, shares = timed(lambda: list(pool.map(lambda i: client(link, asked[i : i + 20]), range(0, 1000, 20))))
    replies, times = zip(*(result for share in shares for result in share), strict=True)
    for case, reply in zip(asked, replies, strict=True):
        found, expected = json.loads(reply)["marginals"], net.given(case).marginals()
        assert all(abs(found[v][state] - p) < 1e-12 for v in net for state, p in expected[v].items())
    return [name, f"{len(replies):,} of {len(asked):,}", f"{len(asked) / seconds:,.0f}", *spread(times)]


if __name__ == "__main__":
    if sys.argv[1:2] == ["serve"]:
        serve_replaying()
    if CHROMIUM:
        in_the_browser()
    header = ["Network", "Right answers", "Answers a second", "Median ms", "95th percentile"]
    print_table("Fifty clients at once", header, [many_clients(name) for name in ("alarm", "hepar2")])
