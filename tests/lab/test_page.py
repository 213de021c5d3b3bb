"""The fleet page in headless Chromium."""

import os
import shutil

import pytest
import sample_fleet
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from support import run


def open_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "headless",
        "disable-gpu",
        "disable-quic",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
        "window-size=1280,900",
    ):
        options.add_argument("--" + flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium") or not shutil.which("chromedriver"):
        pytest.skip("Chromium and its driver are not installed")
    with open_browser() as driver:
        yield driver


def show(browser, folder, count):
    run("fleet", sample_fleet.write_fleet(folder, count), "--html", folder / "page.html")
    browser.get((folder / "page.html").as_uri())


def visible_hosts(browser):
    return browser.execute_script(
        "return [...document.querySelectorAll('#hosts tbody tr')]"
        ".filter(row => row.offsetParent).map(row => row.cells[0].textContent)"
    )


def test_the_search(browser, tmp_path):
    show(browser, tmp_path, 5)
    assert visible_hosts(browser) == ["desk-0002", "desk-0003", "desk-0004", "desk-0001", "desk-0005"]
    browser.find_element(By.ID, "search").send_keys("7700k GATHER warning")
    assert visible_hosts(browser) == ["desk-0003", "desk-0004"]
    assert browser.find_element(By.ID, "count").text == "2 of 5 hosts"
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []


def test_a_large_fleet_in_the_dark_and_in_print(browser, tmp_path):
    show(browser, tmp_path, 1000)
    assert len(visible_hosts(browser)) == 200

    def background(**media):
        browser.execute_cdp_cmd(
            "Emulation.setEmulatedMedia",
            {"features": [{"name": "prefers-color-scheme", "value": "dark"}], **media},
        )
        return browser.execute_script("return getComputedStyle(document.body).backgroundColor")

    assert background(media="print") == "rgb(255, 255, 255)" and len(visible_hosts(browser)) == 1000
    assert background(media="screen") == "rgb(15, 20, 26)"

    browser.find_element(By.ID, "search").send_keys("desk-0999")
    assert visible_hosts(browser) == ["desk-0999"]
