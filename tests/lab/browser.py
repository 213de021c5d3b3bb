"""Headless Chromium, for the page's tests, its benchmark and the README's picture."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update "
    "disable-sync hide-scrollbars"
)


def open_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS.split() + (["no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument("--" + flag)
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def set_screen(browser, width=1280, height=900, scheme="light", media="screen"):
    browser.execute_cdp_cmd(
        "Emulation.setDeviceMetricsOverride",
        {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False},
    )
    browser.execute_cdp_cmd(
        "Emulation.setEmulatedMedia",
        {"media": media, "features": [{"name": "prefers-color-scheme", "value": scheme}]},
    )


def visit(browser, page, address=""):
    browser.get("about:blank")
    browser.get(f"{page.as_uri()}#{address}")
