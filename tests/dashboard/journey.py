"""Uses the dashboard in Chromium as a person would.

It runs in the server's folder, where the files that it makes let items go on.
"""

import os
import shutil
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

URL = os.environ["SERVER_URL"]
MARKUP = "<img src=x onerror=alert(1)>"
UPLOAD = b"what was uploaded\n"


def sign_in(page: Page) -> None:
    page.goto(URL + "/tasks")
    page.keyboard.type("not a token\n")
    expect(page.get_by_role("alert")).to_contain_text("unknown")
    page.get_by_label("Token").fill(os.environ["SERVER_TOKEN"])
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Tasks")
    assert page.evaluate("document.cookie") == ""


def submit(page: Page) -> None:
    page.get_by_role("link", name="New job of report").click()
    page.get_by_label("source").set_input_files({"name": "notes.txt", "mimeType": "text/plain", "buffer": UPLOAD})
    page.get_by_label("Items").fill("a\nb\nc\nd\n")
    page.get_by_label("title").fill("--looks-like-an-option")
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_role("alert")).to_contain_text("leading dash")

    # The refusal has left the rest of the form as it was.
    page.get_by_label("title").fill(MARKUP)
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#parameters")).to_contain_text(MARKUP)


def watch(page: Page) -> None:
    page.evaluate("window.neverReloaded = true")
    bar = page.get_by_role("progressbar")
    expect(bar).to_have_attribute("aria-valuenow", "0")
    expect(page.locator("#output")).to_contain_text(f"working on a: {MARKUP}")

    page.get_by_role("button", name="Abort").click()
    Path("go-a").touch()
    expect(bar).to_have_attribute("aria-valuenow", "25")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    page.keyboard.press("Escape")

    for name in ("break-c", "go-b", "go-c", "go-d"):
        Path(name).touch()
    expect(page.locator("#reason")).to_contain_text("1 item failed")
    assert page.evaluate("window.neverReloaded")


def retry_the_failure(page: Page) -> None:
    page.locator("#failures").get_by_role("link", name="item 3").click()
    expect(page.locator("#attempts")).to_contain_text(f"exit 1: cannot use {MARKUP}")
    page.get_by_role("link", name="Back to job").click()
    Path("break-c").unlink()
    page.get_by_role("button", name="Retry").click()
    expect(page.locator(".heading .badge")).to_have_text("Completed")


def download(page: Page) -> None:
    with page.expect_download() as started:
        page.locator("#item-3").get_by_role("link", name=f"{MARKUP}.txt").click()
    assert started.value.path().read_bytes() == UPLOAD
    expect(page.locator("main img")).to_have_count(0)


def fit_a_phone(page: Page) -> None:
    page.set_viewport_size({"width": 360, "height": 740})
    for path in ("", "jobs", "jobs/1/items/3", "tasks", "submit?task=greet", "jobs/1"):
        page.goto(f"{URL}/{path}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def switch_theme(page: Page) -> None:
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.get_by_role("button", name="Light or dark").click()
    page.reload()
    assert page.evaluate(background) != light


def delete_and_leave(page: Page) -> None:
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("alertdialog").get_by_role("button", name="Delete").click()
    expect(page.locator("main")).to_contain_text("You have no jobs yet")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def main() -> None:
    expect.set_options(timeout=30_000)
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH"
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page()
        faults: list[str] = []
        messages: list[str] = []
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda message: messages.append(message.text))

        sign_in(page)
        submit(page)
        watch(page)
        retry_the_failure(page)
        download(page)
        fit_a_phone(page)
        switch_theme(page)
        delete_and_leave(page)

        faults += [text for text in messages if "Content Security Policy" in text]
        assert not faults, faults


main()
