import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from shop import line_of, report, service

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
    # The graph is drawn again a frame later if a scroll bar has changed its width.
    browser.execute_async_script(
        "const next = requestAnimationFrame; next(() => next(() => next(arguments[0])))"
    )
    # The page's policy forbids every other file, so an attempt to load one is logged here too.
    assert browser.get_log("browser") == []


def find(browser, selector):
    elements = browser.find_elements(By.CSS_SELECTOR, selector)
    return [element for element in elements if element.is_displayed()]


def texts(browser, selector):
    return [element.text for element in find(browser, selector)]


def box(browser, name):
    (found,) = find(browser, f'#flame button[aria-label^="{name},"]')
    return found


def press(browser, *keys):
    for key in keys:
        browser.switch_to.active_element.send_keys(key)
    return browser.switch_to.active_element.accessible_name.partition(",")[0]


def test_verdict_comes_first_with_each_weak_spot_once(browser, shop):
    def repeat_the_wrapper(profile):
        (deep,) = (pool for pool in profile["pools"] if pool["kind"] == "unresolved")
        profile["pools"] += [deep | {"id": 100 + number} for number in range(49)]

    shop.edit(repeat_the_wrapper)
    show(browser, shop)
    assert texts(browser, "h2") == ["Verdict: 1 weak spot that matters", "Flame graph", "Pools"]
    (wrapper,) = texts(browser, ".spot")
    assert wrapper.count("deep_wrapper") == 1
    assert "cling_malloc_for" in wrapper
    find(browser, "#minor summary")[0].click()
    assert line_of("arena") in texts(browser, ".spot")[1]
    find(browser, ".spot button")[0].click()
    assert texts(browser, "#shown")[0].startswith("50 of 53 pools")


def test_boxes_are_to_scale_and_zoom(browser, shop):
    show(browser, shop)
    arena, orders = (box(browser, name).rect["width"] for name in ("grow_arena", "take_orders"))
    assert orders / arena == pytest.approx(1000 * 48 / (8 * 256 * 1024), rel=0.1)
    box(browser, "take_orders").click()
    assert box(browser, "new_order").rect["width"] == box(browser, "all").rect["width"]
    assert line_of("orders") in texts(browser, "#detail")[0]
    assert texts(browser, "#shown") == ["1 of 4 pools, under take_orders"]


def test_keyboard_moves_zooms_and_searches(browser, shop):
    show(browser, shop)
    box(browser, "all").click()
    assert press(browser, Keys.DOWN, Keys.DOWN) == "grow_arena"
    assert press(browser, Keys.RIGHT, Keys.ENTER, Keys.DOWN) == "new_order"
    assert press(browser, Keys.UP, Keys.UP) == "shop"
    assert press(browser, Keys.ESCAPE) == "all"
    press(browser, "/", "arena")
    assert texts(browser, "#shown") == ["1 of 4 pools"]


def test_columns_sort_as_numbers_in_both_directions(browser, shop):
    show(browser, shop)
    heading = find(browser, "th button")[3]
    heading.click()
    assert texts(browser, "td:nth-child(4)") == ["1,000", "16", "8", "1"]
    heading.click()
    assert texts(browser, "td:nth-child(4)") == ["1", "8", "16", "1,000"]
    find(browser, "th button")[1].click()
    assert texts(browser, "td:nth-child(2)")[0].startswith("add_customer")


def test_search_narrows_the_table_and_marks_the_graph(browser, shop):
    show(browser, shop)
    find(browser, "#search")[0].send_keys("NEW_ take")
    (row,) = texts(browser, "tbody tr")
    assert line_of("orders") in row
    assert "match" in box(browser, "take_orders").get_attribute("class").split()
    assert "no-match" in box(browser, "grow_arena").get_attribute("class").split()


def test_thousands_of_pools_make_a_small_page_with_short_names(browser, shop):
    name = "Tree<" + "std::pair<int, long>, " * 70 + "void>"

    def multiply(profile):
        first = profile["pools"][0] | {"kind": "named", "frames": []}
        profile["pools"] = [first | {"id": n, "name": f"{name}::Node{n}"} for n in range(4000)]

    shop.edit(multiply)
    show(browser, shop)
    assert browser.execute_script("return document.querySelectorAll('*').length") < 2000
    assert find(browser, "tr:first-child .type")[0].text == "Tree<...>::Node0 in full"
    find(browser, "tr:first-child .toggle")[0].click()
    assert find(browser, "tr:first-child .type")[0].text == f"{name}::Node0 less"
    find(browser, "#more")[0].click()
    assert texts(browser, "#more") == ["Show more (3,800 left)"]
    find(browser, "#search")[0].send_keys("node3999")
    assert texts(browser, "td .type") == ["Tree<...>::Node3999 in full"]


def test_names_stay_text(browser, shop):
    name = "\"'></script><img src=x onerror=alert(1)><!--<script> vector<int> &amp; $data"

    def rename(profile):
        profile.update(program=name, mode=name, options={name: name}, memory={name: 1})
        for module in profile["modules"]:
            module["path"] = name
        for pool in profile["pools"]:
            pool["name"] = name

    shop.edit(rename)
    show(browser, shop)
    assert browser.find_elements(By.TAG_NAME, "img") == []
    assert texts(browser, "td code")[0] == name
    assert texts(browser, "#warnings li") == [f"{name} is missing; its frames have no lines."]


def test_profile_without_pools(browser, shop):
    shop.edit(lambda profile: profile.update(pools=[]))
    show(browser, shop)
    assert texts(browser, "#shown") == ["0 of 0 pools"]


def test_capture_shows_its_memory_and_no_counts(browser, shop):
    with service("sb") as running:
        running.capture(shop.profile)
    show(browser, shop)
    assert texts(browser, "th") == ["Pool", "Site", "Slots", "Live objects", "Live"]
    assert "meta-heap" in texts(browser, "#memory")[0]
    assert box(browser, "leak_buffer").accessible_name == "leak_buffer, 400.0 KiB"


def test_failure_loses_no_file(shop, tmp_path):
    profile = shop.profile.read_bytes()
    assert "overwrite" in report("html", shop.profile, "-o", shop.profile).stderr
    assert "not a Cling profile" in report("html", shop.path, "-o", shop.profile).stderr
    assert "No such file" in report("html", shop.profile, "-o", tmp_path / "absent/page").stderr
    assert shop.profile.read_bytes() == profile
