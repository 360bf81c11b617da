import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from shop import line_of, report

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --window-size=1280,1400"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [*FLAGS.split(), f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


def show(browser, shop):
    page = shop.profile.with_suffix(".html")
    assert report("html", shop.profile, "-o", page).returncode == 0
    browser.get(page.as_uri())
    # The page's policy forbids every other file, so an attempt to load one is logged here too.
    assert browser.get_log("browser") == []


def find(browser, selector):
    elements = browser.find_elements(By.CSS_SELECTOR, selector)
    return [element for element in elements if element.is_displayed()]


def texts(browser, selector):
    return [element.text for element in find(browser, selector)]


def test_weak_spots_come_first_with_advice(browser, shop):
    show(browser, shop)
    assert texts(browser, "h2") == ["Weak spots (2)", "Memory by site", "Pools"]
    wrapper, arena = texts(browser, ".spot")
    assert "deep_wrapper" in wrapper
    assert "-fplugin-arg-cling-wrapper" in wrapper
    assert line_of("arena") in arena
    assert "PYTHONMALLOC=malloc" in arena


def test_bars_are_to_scale(browser, shop):
    show(browser, shop)
    arena, orders, *_ = (bar.rect["width"] for bar in find(browser, "#chart .peak"))
    assert orders / arena == pytest.approx(1000 * 48 / (8 * 256 * 1024), rel=0.1)


def test_columns_sort_as_numbers_in_both_directions(browser, shop):
    show(browser, shop)
    heading = find(browser, "th button")[3]
    heading.click()
    assert texts(browser, "td:nth-child(4)") == ["1,000", "16", "8", "1"]
    heading.click()
    assert texts(browser, "td:nth-child(4)") == ["1", "8", "16", "1,000"]
    find(browser, "th button")[1].click()
    assert texts(browser, "td:nth-child(2)")[0].startswith("add_customer")


def test_search_narrows_the_table_until_a_link_needs_a_row(browser, shop):
    show(browser, shop)
    find(browser, "#search")[0].send_keys("CHECKED_ customer")
    (row,) = texts(browser, "tbody tr")
    assert line_of("customer") in row
    assert texts(browser, "#shown") == ["1 of 4 pools"]
    find(browser, "#chart a")[0].click()
    assert "grow_arena" in texts(browser, "tr:target")[0]


def test_names_stay_text(browser, shop):
    name = "\"'></script><img src=x onerror=alert(1)> vector<int> &amp; $rows"

    def rename(profile):
        profile.update(program=name, mode=name)
        for module in profile["modules"]:
            module["path"] = name
        for pool in profile["pools"]:
            pool["name"] = name

    shop.edit(rename)
    show(browser, shop)
    assert browser.find_elements(By.TAG_NAME, "img") == []
    assert texts(browser, "td code")[0] == name
    assert find(browser, "#chart a")[0].get_attribute("title") == name
    assert texts(browser, "#warnings li") == [f"{name} is missing; its frames have no lines."]


def test_profile_without_pools(browser, shop):
    shop.edit(lambda profile: profile.update(pools=[]))
    show(browser, shop)
    assert texts(browser, "#shown") == ["0 of 0 pools"]


def test_failure_loses_no_file(shop, tmp_path):
    profile = shop.profile.read_bytes()
    assert "overwrite" in report("html", shop.profile, "-o", shop.profile).stderr
    assert "not a Cling profile" in report("html", shop.path, "-o", shop.profile).stderr
    assert "No such file" in report("html", shop.profile, "-o", tmp_path / "absent/page").stderr
    assert shop.profile.read_bytes() == profile
