"""A headless Firefox that reaches only loopback."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.proxy import Proxy, ProxyType
from selenium.webdriver.remote.client_config import ClientConfig
from selenium.webdriver.remote.webelement import WebElement

from testbed.bed import Testbed
from testbed.paths import ROOT
from testbed.ui import Ui
from testbed.waiting import eventually
from testbed.workspace import Environment

TOOLCHAIN = ROOT / ".toolchain"
FIREFOX = TOOLCHAIN / "bin" / "FirefoxApp" / "firefox"
SWITCHED_OFF = [
    "app.normandy.enabled",
    "app.shield.optoutstudies.enabled",
    "app.update.auto",
    "browser.newtabpage.enabled",
    "browser.region.update.enabled",
    "browser.safebrowsing.malware.enabled",
    "browser.safebrowsing.phishing.enabled",
    "datareporting.healthreport.uploadEnabled",
    "datareporting.policy.dataSubmissionEnabled",
    "datareporting.usage.uploadEnabled",
    "dom.push.connection.enabled",
    "extensions.getAddons.cache.enabled",
    "extensions.systemAddon.update.enabled",
    "media.gmp-manager.updateEnabled",
    "messaging-system.rsexperimentloader.enabled",
    "network.captive-portal-service.enabled",
    "network.connectivity-service.enabled",
    "toolkit.telemetry.enabled",
    "toolkit.telemetry.unified",
]
PREFERENCES: dict[str, bool | int | str] = {
    **dict.fromkeys(SWITCHED_OFF, False),
    # Firefox takes this value to mean no server, given MOZ_REMOTE_SETTINGS_DEVTOOLS.
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    # Whatever is left finds no host.
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "ui.prefersReducedMotion": 1,
}
TEXTS = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"


class Browser:
    """Every method that looks for something waits for it."""

    def __init__(self, testbed: Testbed, env: Environment | None = None) -> None:
        # Started by us, the driver dies with the testbed, and Selenium looks for no other.
        port = testbed.workspace.port()
        libraries = f"{FIREFOX.parent}:{TOOLCHAIN / 'lib'}"
        env = {
            "LD_LIBRARY_PATH": libraries,
            "MOZ_CRASHREPORTER_DISABLE": "1",
            "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1",
            **(env or {}),
        }
        flags = ["--port", str(port), "--websocket-port", "0"]
        testbed.spawn("geckodriver", *flags, env=env).wait_for_port(port)
        options = webdriver.FirefoxOptions()
        options.binary_location = str(FIREFOX)
        options.add_argument("-headless")
        for name, value in PREFERENCES.items():
            options.set_preference(name, value)
        url, direct = f"http://127.0.0.1:{port}", Proxy({"proxyType": ProxyType.DIRECT})
        config = ClientConfig(url, proxy=direct, timeout=300)
        self.driver = webdriver.Remote(url, options=options, client_config=config)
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
            raise AssertionError(f"the page says: {self.texts('body')[0][:3000]}")

        return eventually(attempt, f"{selector} with {text!r}")
