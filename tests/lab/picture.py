"""Draws the README's picture anew: PYTHONPATH=tests/helpers python3 tests/lab/picture.py"""

import tempfile
from pathlib import Path

import sample_fleet
from browser import open_browser, set_screen, visit
from journals import write_journal
from support import SOURCE, run

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, open_browser() as browser:
        scratch = Path(name)
        entries = sample_fleet.fleet_entries(1200, sample_fleet.stories(scratch / "kinds"))
        run("fleet", write_journal(scratch / "all.journal", entries), "--html", scratch / "page.html")
        set_screen(browser, 1360, 900)
        visit(browser, scratch / "page.html")
        set_screen(browser, 1360, browser.execute_script("return document.body.scrollHeight"))
        browser.save_screenshot(str(SOURCE / "docs/fleet.png"))
