"""The page in headless Chromium, used with the mouse and keyboard, and the PNG in another decoder."""

import io
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import run
from PIL import Image
from playwright.sync_api import expect, sync_playwright

MARKUP = "</script><img src=x onerror=alert(1)><!--"
FORMULA = '=HYPERLINK("x", "a,b")'
BLUE, ORANGE = (0x2B, 0x6F, 0xD6), (0xF2, 0x8A, 0x1E)


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    assert chromium, "install Chromium, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        # Without a GPU, WebGL needs the software renderer.
        yield playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def table():
    """Even rows lie at the lower left, odd rows at the upper right, and the last row alone at the middle."""
    side = np.arange(601) % 2
    x, y = (np.random.default_rng(0).uniform(0, 2, (2, 601)) + 8 * side).astype("f4")
    x[[0, 1, 600]] = y[[0, 1, 600]] = [0, 10, 5]
    table = pd.DataFrame({"x": x, "y": y, "kind": np.where(side, "b", "a"), "score": side + np.arange(601) / 1e4})
    table["note"] = [f"note {row}" for row in range(601)]
    table["id"] = 2**60 + np.arange(601)
    table.loc[600, ["kind", "note"]] = ["middle", "naïve, 地図"]
    table.to_parquet("map.parquet")
    return table


class Viewer:
    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.wait_for_selector("body[aria-busy=false]")

    def at(self, x, y):
        """Where the first view shows a place of the map."""
        box = self.page.locator("main").bounding_box()
        scale = box["height"] / 1.06 / 10
        return box["x"] + box["width"] / 2 + (x - 5) * scale, box["y"] + box["height"] / 2 - (y - 5) * scale

    def drag(self, *places):
        self.page.mouse.move(*self.at(*places[0]))
        self.page.mouse.down()
        for place in places[1:]:
            self.page.mouse.move(*self.at(*place))
            self.page.wait_for_timeout(60)
        self.page.mouse.up()

    def pixels(self, color):
        """The places on the screen that have about this colour."""
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        image = np.asarray(Image.open(io.BytesIO(self.page.locator("#map").screenshot())).convert("RGB"), int)
        return np.argwhere(abs(image - color).max(2) < 20)[:, ::-1]

    def selects(self, text):
        expect(self.page.locator("#selection")).to_have_text(text)

    def download(self):
        with self.page.expect_download() as download:
            self.page.click("#download")
        return pd.read_csv(download.value.path())


@pytest.fixture
def show(browser):
    """Opens a plot with the network off. Any script error, dialog or request fails the test."""
    context = browser.new_context(offline=True, viewport={"width": 1100, "height": 600})
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda request: request.url.startswith("blob:") or request.url == uri or faults.append(request))
    uri = Path("map.html").resolve().as_uri()

    def show(*arguments):
        run("qvis", "plot", "map.parquet", "-o", "map.html", *arguments)
        page.goto(uri)
        viewer = Viewer(page)
        viewer.settle()
        return viewer

    yield show
    context.close()
    assert not faults


def test_pan_zoom_and_reset(table, show):
    viewer = show("--color=kind", "--no-names")
    first = viewer.pixels(BLUE)
    left = viewer.page.locator("main").bounding_box()["x"]
    np.testing.assert_allclose(first.mean(0) + [left, 0], viewer.at(1, 1), atol=12)
    viewer.drag((3, 5), (4, 6), (5, 7))
    np.testing.assert_allclose(viewer.pixels(BLUE).mean(0) + [left, 0], viewer.at(3, 3), atol=12)
    viewer.page.mouse.move(*viewer.at(3, 3))
    viewer.page.mouse.wheel(0, -400)
    viewer.page.wait_for_timeout(300)
    assert viewer.pixels(BLUE).std(0).min() > 1.3 * first.std(0).max()
    viewer.page.click("#reset")
    np.testing.assert_allclose(viewer.pixels(BLUE).mean(0), first.mean(0), atol=1)


def test_hover_shows_a_row_exactly(table, show):
    viewer = show("--color=kind", "--columns=score,note,id")
    viewer.page.mouse.move(*viewer.at(5, 5), steps=3)
    expect(viewer.page.locator("dt")).to_have_text(["row", "kind", "score", "note", "id", "x", "y"])
    expect(viewer.page.locator("dd")).to_have_text(["600", "middle", "0.06", "naïve, 地図", str(2**60 + 600), "5", "5"])


def test_the_legend_filters_and_any_column_colours(table, show):
    viewer = show("--color=kind", "--columns=score")
    expect(viewer.page.locator("#names span:visible")).to_have_text(["a", "b", "middle"])
    viewer.page.click(".class[title=b]")
    viewer.settle()
    assert len(viewer.pixels(BLUE)) == 0 < len(viewer.pixels(ORANGE))
    expect(viewer.page.locator("#names span:visible")).to_have_text(["b"])
    viewer.page.click("#clear")
    viewer.settle()
    assert len(viewer.pixels(BLUE)) > 0

    viewer.page.select_option("#color", label="score")
    viewer.settle()
    darkest = (0x44, 0x01, 0x54)
    assert len(viewer.pixels(BLUE)) == 0 < len(viewer.pixels(darkest))
    viewer.page.get_by_label("from").fill("128")
    viewer.settle()
    assert len(viewer.pixels(darkest)) == 0


def test_search_finds_text_and_rows_within_the_filter(table, show):
    viewer = show("--color=kind", "--columns=note")
    viewer.page.fill("#search", "NOTE 12")
    viewer.selects("11 rows selected")
    assert list(viewer.download()["row"]) == [12, *range(120, 130)]
    viewer.page.click(".class[title=b]")
    viewer.selects("5 rows selected")
    viewer.page.fill("#search", "nowhere")
    viewer.selects("No row matches")
    viewer.page.click("#clear")
    viewer.page.fill("#search", "600")
    viewer.selects("1 row selected")
    assert list(viewer.download()["note"]) == ["naïve, 地図"]


@pytest.mark.parametrize("sample", [601, 200])
def test_a_lasso_downloads_its_rows(table, show, sample):
    viewer = show("--color=kind", "--columns=score,note,id", f"--sample={sample}")
    expect(viewer.page.locator("#summary")).to_have_text(
        "601 rows" if sample == 601 else "A sample of 200 of the 601 rows"
    )
    viewer.page.click("#lasso")
    viewer.drag((7, 7), (10.8, 7), (10.8, 10.25), (7, 10.25), (7, 7.2))
    expect(viewer.page.locator("#download")).to_be_enabled()
    found = viewer.download().astype({"x": "f4", "y": "f4"})
    assert len(found) == int(viewer.page.inner_text(".class[title=b] .count")) and set(found["kind"]) == {"b"}
    expected = table.loc[found["row"]].reset_index(drop=True)
    pd.testing.assert_frame_equal(found[list(table)], expected, check_dtype=False, rtol=1e-12)


def test_markup_and_formulas_stay_text(table, show):
    table[MARKUP] = table["kind"].replace({"a": MARKUP, "middle": MARKUP + "2", "b": FORMULA})
    table.to_parquet("map.parquet")
    viewer = show(f"--color={MARKUP}", f"--title={MARKUP}", "--highlight=0-1")
    viewer.page.mouse.move(*viewer.at(5, 5), steps=3)
    for place in ["h1", "option", ".class .name", "#names span", "dt", "dd"]:
        expect(viewer.page.locator(place).filter(has_text=MARKUP).first).to_be_attached()
    assert viewer.page.title() == MARKUP and viewer.page.locator("img").count() == 0
    assert list(viewer.download()[MARKUP]) == [MARKUP, "'" + FORMULA]


def test_a_3d_map_is_seen_from_the_angle(table, show):
    table.assign(z=table["y"]).to_parquet("map.parquet")
    viewer = show("--color=kind", "--angle=180,0", "--highlight=600")
    assert viewer.download().iloc[0].tolist() == [600, "middle", 5, 5, 5]
    viewer.page.click("#clear")
    viewer.settle()
    (blue_x, blue_y), (orange_x, orange_y) = viewer.pixels(BLUE).mean(0), viewer.pixels(ORANGE).mean(0)
    assert blue_x > orange_x + 300 and blue_y > orange_y + 300


def test_pillow_reads_an_image_and_an_animation(table):
    snapshots = [table.assign(iteration=at, row=table.index, x=table["x"] * sign) for at, sign in enumerate([1, -1, 1])]
    pd.concat(snapshots, ignore_index=True).to_parquet("snapshots.parquet")
    for name, sides in [("map", [False]), ("snapshots", [False, True, False])]:
        run("qvis", "plot", f"{name}.parquet", "--color=kind", "--no-legend", "-o", "p.png")
        Image.open("p.png").verify()
        image = Image.open("p.png")
        assert image.n_frames == len(sides) and round(image.info["dpi"][0]) == 300
        for frame, is_right in enumerate(sides):
            image.seek(frame)
            assert (np.argwhere((np.asarray(image) == BLUE).all(2))[:, 1].mean() > image.width / 2) == is_right
