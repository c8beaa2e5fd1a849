"""The page of `downhaul explain`, in Chromium."""

import shutil
import subprocess

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

ORIGIN = "encoder/" + "a_rather_long_module_name/" * 6 + "<b>gate</b>"
PROGRAM = f"""
!x = tensor<64x96xf32>
!w = tensor<96x96xf32>
!long = tensor<300000xf32>
func.func @main(%x: !x, %w: !w, %big: !long) -> (tensor<96xf32>, !long) {{
  %1 = call @layer(%x, %w) : (!x, !w) -> !x
  %2 = call @layer(%1, %w) : (!x, !w) -> !x
  %3 = call @layer(%2, %w) : (!x, !w) -> !x
  %r = stablehlo.reverse %3, dims = [1] : !x
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sums = stablehlo.reduce(%r init: %zero) applies stablehlo.add across dimensions = [0]
      : (!x, tensor<f32>) -> tensor<96xf32>
  %waves = stablehlo.cosine %big : !long
  return %sums, %waves : tensor<96xf32>, !long
}}
func.func private @layer(%x: !x, %w: !w) -> !x {{
  %t = stablehlo.tanh %x : !x loc("{ORIGIN}")
  %d = stablehlo.dot_general %t, %w, contracting_dims = [1] x [0] : (!x, !w) -> !x
  return %d : !x
}}
"""
BY_BYTES = ["cosine 300000", "dot 64x96x96", "tanh 64x96", "sum 96"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page for some flags. No script on it may fail."""
    page, failures = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.on("pageerror", lambda error: failures.append(error))
    shapes = [(64, 96), (96, 96), (300000,)]
    np.savez(tmp_path / "in.npz", **{f"arg{at}": np.ones(it, "f") for at, it in enumerate(shapes)})

    def show(*flags, text=PROGRAM):
        (tmp_path / "model.mlir").write_text(text)
        command = ["downhaul", "explain", "model.mlir", "-o", "page.html", *flags]
        command += ["--disable", "pipelines"]
        subprocess.run(command, cwd=tmp_path, check=True)
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield show
    page.close()
    assert failures == []


def names(page):
    return [name.strip() for name in page.locator("td.name").all_inner_texts()]


def row(page, name):
    return page.locator("tbody tr", has_text=name).first


def test_kernels_are_named_for_what_they_do(show):
    assert sorted(names(show())) == sorted(BY_BYTES)


@pytest.mark.parametrize("width", [1024, 1280, 1920])
@pytest.mark.parametrize("flags", [(), ("--inputs", "in.npz", "--threads", "8")])
def test_nothing_is_cut_off(show, width, flags):
    page = show(*flags)
    page.set_viewport_size({"width": width, "height": 800})
    row(page, "tanh").click()
    boxes = page.locator("html, section, #graph, pre")
    cut = "all => all.filter(it => it.scrollWidth > it.clientWidth).map(it => it.id || it.tagName)"
    assert boxes.evaluate_all(cut) == []
    frame, edges = page.locator("#edges").bounding_box(), page.locator("#edges path").all()
    assert len(edges) == 3
    for edge in edges:
        box = edge.evaluate("it => it.getBoundingClientRect().toJSON()")
        assert frame["x"] <= box["left"] < box["right"] <= frame["x"] + frame["width"]
        assert frame["y"] <= box["top"] < box["bottom"] <= frame["y"] + frame["height"]


def test_axes_have_names_units_and_ticks(show):
    axes = show().locator(".axis").all_inner_texts()
    assert sorted(axes) == ["address (kB)", "moved (MB)", "step", "step"]
    page = show("--inputs", "in.npz")
    labels = [text.split()[0] for text in page.locator(".axis").all_inner_texts()]
    assert sorted(labels) == ["address", "speed", "time", "time"]
    for chart in page.locator(".chart").all():
        assert chart.locator(".tick.x").count() >= 2
        assert chart.locator(".tick.y").count() >= 2


def test_a_heading_sorts_and_the_nodes_follow(show):
    page = show()
    in_order = names(page)
    page.get_by_role("button", name="bytes").click()
    assert names(page) == BY_BYTES
    page.get_by_role("button", name="bytes").click()
    assert names(page) == BY_BYTES[::-1]
    for node, line in zip(
        page.locator("circle").all(), page.locator("tbody tr").all(), strict=True
    ):
        node, line = node.bounding_box(), line.bounding_box()
        assert abs(node["y"] + node["height"] / 2 - line["y"] - line["height"] / 2) < 1
    page.get_by_role("button", name="#").click()
    assert names(page) == in_order


@pytest.mark.parametrize(
    ("words", "found"),
    [("COS", ["cosine 300000"]), ("reverse", ["sum 96"]), ("gate vector", ["tanh 64x96"])],
)
def test_search_looks_at_names_ops_and_origins(show, words, found):
    page = show()
    page.get_by_role("searchbox").fill(words)
    assert names(page) == found
    assert page.get_by_role("status").inner_text() == "1 of 4"
    page.get_by_role("searchbox").fill("")
    assert len(names(page)) == 4


def test_a_click_shows_a_kernel(show):
    page = show()
    details = page.locator("#details")
    row(page, "tanh").click()
    assert details.locator("h2").inner_text() == "tanh 64x96"
    assert ORIGIN in details.inner_text()
    assert page.locator("#profile .chosen").count() == 3
    page.locator("#profile rect", has_text="cosine").click()
    assert "stablehlo.cosine %big" in details.inner_text()
    assert page.locator("tr.chosen td.name").inner_text().strip() == "cosine 300000"
    page.locator("#arena rect").first.click()
    assert details.locator("h2").inner_text() == "tanh 64x96"
    row(page, "sum").press("Enter")
    assert details.locator("h2").inner_text() == "sum 96"


def test_a_program_without_kernels_says_so(show):
    page = show(text="func.func @main() { return }")
    assert page.locator("#details").inner_text() == "The program needs no kernel."
