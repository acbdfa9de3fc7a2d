"""The example `web`, in headless Chromium. Leaves its screenshots in the build folder, as web-*.png."""

import functools
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from chromium import Chromium
from portable_models import observe

import numpy as np
from programs import BUILD, ROOT, run


def arc(x, y, width, height, start, end):
    """Angles are in degrees, clockwise from the right."""
    return [(x + width * np.cos(a), y + height * np.sin(a)) for a in np.radians(np.linspace(start, end, 12))]


#: The strokes of each digit, in a square of side 1.
DIGITS = {
    0: [arc(0.5, 0.5, 0.22, 0.34, -90, -450)],
    1: [[(0.53, 0.15), (0.47, 0.85)]],
    2: [arc(0.48, 0.33, 0.2, 0.17, 190, 400) + [(0.26, 0.82), (0.78, 0.8)]],
    4: [[(0.36, 0.16), (0.25, 0.56), (0.76, 0.54)], [(0.64, 0.16), (0.6, 0.86)]],
    7: [[(0.24, 0.2), (0.74, 0.2), (0.44, 0.86)]],
    3: [arc(0.47, 0.32, 0.2, 0.16, 210, 450) + arc(0.47, 0.66, 0.23, 0.18, 270, 510)],
}


@pytest.fixture(scope="module")
def site(models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    run("env", f"CLEW_BUILD={BUILD}", ROOT / "examples/web/build.sh", folder, models["lenet"].path)
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Chromium(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


class Page:
    def __init__(self, browser, site, *, is_phone=False):
        self.browser = browser
        self.drag = browser.drag_finger if is_phone else browser.drag_mouse
        width, height = (390, 1080) if is_phone else (900, 620)
        browser.send(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=is_phone
        )
        browser.send("Emulation.setTouchEmulationEnabled", enabled=is_phone)
        scheme = {"name": "prefers-color-scheme", "value": "dark" if is_phone else "light"}
        browser.send("Emulation.setEmulatedMedia", features=[scheme])
        browser.visit(site)
        # This ends when the page's own run of the script has.
        browser.evaluate("import('./page.mjs').then(() => {}, () => {})")

    def text(self, selector):
        return self.browser.evaluate(f"document.querySelector('{selector}').textContent")

    def stroke(self, selector, points):
        box = self.browser.evaluate(f"document.querySelector('{selector}').getBoundingClientRect().toJSON()")
        self.drag([(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in points])
        self.browser.evaluate("new Promise(requestAnimationFrame)")

    def clear(self):
        self.stroke("#clear", [(0.5, 0.5)])

    def draw(self, digit, scale=1.0, left=0.0):
        for points in DIGITS[digit]:
            self.stroke("#pad", [(left + scale * x, scale * y) for x, y in points])

    def bars(self):
        return self.browser.evaluate("[...document.querySelectorAll('progress')].map((bar) => bar.value)")

    def seen(self):
        pixels = self.browser.evaluate("""{
            const copy = new OffscreenCanvas(28, 28).getContext("2d");
            copy.drawImage(document.querySelector("#seen"), 0, 0);
            [...copy.getImageData(0, 0, 28, 28).data] }""")
        return np.uint8(pixels[::4]).reshape(28, 28)


@pytest.mark.parametrize("device", ["desktop", "phone"])
def test_drawn_digits_are_read(browser, site, device):
    page = Page(browser, site, is_phone=device == "phone")
    for digit in DIGITS:
        page.clear()
        assert (page.text("#digit"), page.bars(), page.seen().any()) == ("", [0] * 10, False)
        page.draw(digit)
        assert page.text("#digit") == str(digit)
        assert re.fullmatch(r"[1-9]\d* µs a call", page.text("#status"))
    browser.save_screenshot(BUILD / f"web-{device}.png")
    assert browser.console() == []
    requests = [each["request"]["url"] for each in browser.reported("Network.requestWillBeSent")]
    assert site + "lenet.wasm" in requests
    assert [url for url in requests if not url.startswith((site, "data:"))] == []


def test_a_small_digit_in_a_corner_is_fitted_and_centred(browser, site, models):
    page = Page(browser, site)
    page.draw(7, scale=0.55, left=0.45)
    image = page.seen()
    # An edge that falls inside a pixel makes one more row.
    assert image.any(axis=1).sum() in (20, 21)
    np.testing.assert_allclose((np.indices(image.shape) * image).sum((1, 2)) / image.sum(), 14, atol=0.1)
    (call,) = observe(models["lenet"].path, {"images": image[None, None]})
    np.testing.assert_allclose(page.bars(), call.outputs["probabilities"][0], rtol=1e-4, atol=1e-6)
    assert page.text("#digit") == "7"


def test_the_page_says_when_the_model_does_not_load(browser, site):
    browser.send("Network.setBlockedURLs", urls=["*.wasm"])
    try:
        assert Page(browser, site).text("#status").startswith("The model did not load: ")
        assert browser.console() != []
    finally:
        browser.send("Network.setBlockedURLs", urls=[])
