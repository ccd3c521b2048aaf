"""A browser, used as a person would use it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

from testbed.bed import Testbed
from testbed.drivers import DRIVERS
from testbed.ui import Ui
from testbed.waiting import eventually

BODY = "return document.body?.textContent"
TEXTS = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"


class Browser:
    """Every method that looks for something waits for it."""

    def __init__(self, testbed: Testbed, name: str = "firefox") -> None:
        self.driver = DRIVERS[name](testbed)
        self.driver.set_window_size(1440, 900)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.driver.quit()

    def sign_in(self, ui: Ui) -> None:
        self.driver.get(str(ui.url()))
        self.wait(".cluster", "https://")

    def run(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector: str) -> list[str]:
        """Of all that match now."""
        texts: list[str] = self.run(TEXTS, selector)
        return texts

    def wait(self, selector: str, text: str = "") -> WebElement:
        """The first element that matches and has this text in it."""
        __tracebackhide__ = True
        return self._with_element(selector, text, lambda _: None)

    def wait_count(self, selector: str, count: int) -> None:
        __tracebackhide__ = True
        eventually(lambda: len(self.texts(selector)) == count, f"{count} of {selector}")

    def click(self, selector: str, text: str = "") -> None:
        __tracebackhide__ = True
        self._with_element(selector, text, WebElement.click)

    def press(self, *keys: str) -> None:
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def screenshot(self, path: Path) -> None:
        self.driver.save_screenshot(path)

    def _with_element(
        self, selector: str, text: str, use: Callable[[WebElement], None]
    ) -> WebElement:
        __tracebackhide__ = True

        def attempt() -> WebElement | None:
            try:
                for element in self.driver.find_elements(By.CSS_SELECTOR, selector):
                    if text in str(element.get_property("textContent")):
                        use(element)
                        return element
            except StaleElementReferenceException:
                return None
            # Firefox answers None while the page is being replaced.
            raise AssertionError(f"the page says: {self.run(BODY) or '':.3000}")

        return eventually(attempt, f"{selector} with {text!r}")
