"""The site as a reader uses it: opened from its folder, in a real browser."""

import re

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.browser import chromium, emulate
from tests.support.folder import Folder
from tests.support.servers import NotInstalled, unavailable
from tests.support.site import MARKUP, ODD_NAMES, Site, weaver, write_odd_project
from weaver.operations.init import copy_example


@pytest.fixture(scope="module")
def _chromium():
    try:
        started = chromium()
    except NotInstalled as error:
        unavailable(str(error))
    with started:
        yield started


@pytest.fixture
def browser(_chromium):
    """A script's error, a missing file or a breach of the page's policy fails the test."""
    emulate(_chromium)
    yield _chromium
    assert _chromium.get_log("browser") == []


@pytest.fixture(scope="module")
def site(_chromium, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    copy_example("cinema", folder)
    write_odd_project(Folder(folder))
    return Site("--source", folder, "--output", folder / "site")


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)"
    return browser.execute_script(script, selector)


def wait_for(browser, selector, text):
    WebDriverWait(browser, 20, 0.02).until(lambda _: any(text in each for each in texts(browser, selector)))


def test_a_column_is_found_and_opened_by_keyboard(browser, site):
    browser.get(site.path.as_uri())
    press(browser, "/", "FILM_NO sales")
    wait_for(browser, "[role=status]", "3 found")
    assert texts(browser, "[role=option] > :last-child")[:2] == ["Sales.Booking", "Sales.Takings"]
    press(browser, Keys.DOWN, Keys.ENTER)
    wait_for(browser, "h1", "Sales.Takings")
    assert texts(browser, "tr:target th code") == ["Film no"]

    press(browser, "/", "nowhere")
    wait_for(browser, "[role=status]", "Nothing found")
    press(browser, Keys.ESCAPE)
    assert not browser.find_element("css selector", ".found").is_displayed()


def test_a_name_comes_before_a_description_and_a_result_can_be_clicked(browser, site):
    browser.get(site.path.as_uri())
    press(browser, "/", "takings")
    wait_for(browser, "[role=status]", "4 found")
    assert texts(browser, "[role=option] code") == ["Sales.Takings", "Takings", "Takings", "Sales.Chart"]
    browser.find_element("id", "result-3").click()
    wait_for(browser, "h1", "Sales.Chart")


def test_the_graph_is_walked_by_keyboard_and_by_mouse(browser, site):
    browser.get(site.file("Sales.Chart").as_uri())
    press(browser, Keys.TAB, Keys.ENTER, Keys.TAB, Keys.ENTER)  # past the bar, to the first box
    wait_for(browser, "h1", "Sales.Takings")
    browser.find_element("css selector", ".reads .box").click()
    wait_for(browser, "h1", "Core.Film")

    browser.get(site.file("con.aux").as_uri())
    browser.find_element("css selector", ".box.more").click()
    listed = browser.find_elements("css selector", "#all-readers a")
    assert sorted(each.text for each in listed) == sorted(f"Odd.{name}" for name in ODD_NAMES)


@pytest.mark.parametrize("column", [MARKUP, "100% #1?"])
def test_markup_stays_text_in_the_results_and_its_link_works(browser, site, column):
    browser.get(site.file("Odd.表").as_uri())
    press(browser, "/", column)
    wait_for(browser, "[role=option] code", column)
    assert texts(browser, "img") == []
    press(browser, Keys.ENTER)
    wait_for(browser, "tr:target th code", column)
    assert texts(browser, "img") == []


def test_the_policy_stops_a_script_that_got_into_a_page(browser, site, tmp_path):
    page = tmp_path / "page.html"
    text = site.path.read_text(encoding="utf-8")
    page.write_text(text.replace("<body>", "<body><script>document.title = 'Ran'</script>"), encoding="utf-8")
    browser.get(page.as_uri())
    assert browser.title != "Ran"
    assert any("Content Security Policy" in each["message"] for each in browser.get_log("browser"))


def test_no_page_is_wider_than_a_narrow_window(browser, site):
    emulate(browser, 340, 700)
    script = """return [document.documentElement, ...document.querySelectorAll("section")]
        .filter(each => each.scrollWidth > each.clientWidth).map(each => each.id || each.tagName)"""
    for file in (site.path, *map(site.file, ("Sales.Takings", "con.aux", f"Odd.{ODD_NAMES[-1]}"))):
        browser.get(file.as_uri())
        assert browser.execute_script(script) == [], file


def brightness(colour):
    red, green, blue = (((int(each) / 255 + 0.055) / 1.055) ** 2.4 for each in re.findall(r"\d+", colour)[:3])
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05


def test_text_is_legible_in_light_and_in_dark_on_the_site_and_the_run_page(browser, tmp_path):
    copy_example("starter", tmp_path)
    for command in ("build", "load", "runs show --html run.html"):
        weaver(*command.split())
    site = Site()
    script = """
        const behind = each => getComputedStyle(each).backgroundColor.startsWith("rgba")
            ? behind(each.parentElement) : getComputedStyle(each).backgroundColor;
        return [document.body, ...document.querySelectorAll("body :not(svg *)")]
            .filter(each => each.textContent)
            .map(each => [getComputedStyle(each).color, behind(each)])"""
    for file in (site.path, site.file("Stock.Plant"), tmp_path / "run.html"):
        browser.get(file.as_uri())
        for scheme in ("light", "dark"):
            emulate(browser, scheme=scheme)
            ratios = {(a, b): brightness(a) / brightness(b) for a, b in browser.execute_script(script)}
            assert (next(iter(ratios.values())) > 1) == (scheme == "dark")
            assert [pair for pair, ratio in ratios.items() if 1 / 4.5 < ratio < 4.5] == []
