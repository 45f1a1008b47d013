"""ComfyUI's own front end in Chromium."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
]


def chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@contextmanager
def opened(server, width=1280, height=800):
    server.post("/settings", {"Comfy.TutorialCompleted": True, "Comfy.Minimap.Visible": False})
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=QUIET)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(120_000)
        page.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
        page.goto(server.url)
        page.wait_for_function("() => window.app?.graph && window.LiteGraph?.registered_node_types.OTEncode")
        page.get_by_test_id("queue-button").wait_for()
        yield page
        browser.close()


def load(page, path):
    """Open a workflow or a saved picture, as dropping it on the canvas does."""
    page.evaluate("() => { window.before = app.graph._nodes[0] }")
    page.set_input_files("#comfy-file-input", path)
    page.wait_for_function(
        "() => app.graph._nodes.length && app.graph._nodes[0] !== window.before && !app.configuringGraph"
    )
    page.wait_for_timeout(300)


def press_run(page, server):
    with page.expect_response("**/api/prompt") as posted:
        page.get_by_test_id("queue-button").click()
    answer = posted.value.json()
    assert not answer.get("error") and not answer["node_errors"], answer
    return server.wait(answer["prompt_id"])


def pictures(server, history):
    images = [image for output in history["outputs"].values() for image in output.get("images", [])]
    return [server.base / image["type"] / image["subfolder"] / image["filename"] for image in images]
