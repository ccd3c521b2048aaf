"""Starts a headless Firefox or Chromium that reaches only loopback."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.common.options import ArgOptions
from selenium.webdriver.common.proxy import Proxy, ProxyType
from selenium.webdriver.remote.client_config import ClientConfig

from testbed.bed import Testbed
from testbed.paths import ROOT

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
CHROMIUM_FLAGS = [
    "--headless",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--force-prefers-reduced-motion",
    "--no-first-run",
    "--no-proxy-server",
    # Whatever is left finds no host.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def firefox(testbed: Testbed) -> webdriver.Remote:
    port = testbed.workspace.port()
    env = {
        "LD_LIBRARY_PATH": f"{FIREFOX.parent}:{TOOLCHAIN / 'lib'}",
        "MOZ_CRASHREPORTER_DISABLE": "1",
        "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1",
    }
    flags = ["--port", str(port), "--websocket-port", "0"]
    testbed.spawn("geckodriver", *flags, env=env).wait_for_port(port)
    options = webdriver.FirefoxOptions()
    options.binary_location = str(FIREFOX)
    options.add_argument("-headless")
    for name, value in PREFERENCES.items():
        options.set_preference(name, value)
    return _connect(port, options)


def chromium(testbed: Testbed) -> webdriver.Remote:
    options = webdriver.ChromeOptions()
    options.binary_location = _find("WASMOP_TEST_CHROMIUM", "chromium", "chromium-browser")
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag)
    # Chromium refuses to start its sandbox as root.
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    port = testbed.workspace.port()
    driver = _find("WASMOP_TEST_CHROMEDRIVER", "chromedriver")
    testbed.spawn(driver, f"--port={port}").wait_for_port(port)
    return _connect(port, options)


DRIVERS = {"firefox": firefox, "chromium": chromium}


def _find(setting: str, *names: str) -> str:
    candidates = [os.environ[setting]] if os.environ.get(setting) else names
    for name in candidates:
        if path := shutil.which(name):
            return os.path.abspath(path)
    raise FileNotFoundError(
        f"{candidates[0]} was not found: install Chromium and its driver "
        f"(on Debian, `apt-get install chromium chromium-driver`), or set {setting} to its path"
    )


def _connect(port: int, options: ArgOptions) -> webdriver.Remote:
    """Started by us, a driver dies with the testbed, and Selenium looks for no other."""
    url, direct = f"http://127.0.0.1:{port}", Proxy({"proxyType": ProxyType.DIRECT})
    config = ClientConfig(url, proxy=direct, timeout=300)
    return webdriver.Remote(url, options=options, client_config=config)
