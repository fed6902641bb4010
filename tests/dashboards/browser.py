"""Headless Chromium, which can reach nothing but loopback."""

import os
import shutil
import unittest

FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars",
         "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")


class Browser:
    """Belongs to a ProgramTest."""

    def __init__(self, test, width=1280, height=720, scheme="dark"):
        if not (shutil.which("chromium") and shutil.which("chromedriver")):
            raise unittest.SkipTest("no browser: apt-get install chromium chromium-driver python3-selenium")
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in (*FLAGS, f"--user-data-dir={test.folder / 'browser'}"):
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        test.addCleanup(self.driver.quit)
        self.emulate(width, height, scheme)

    def emulate(self, width, height, scheme):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def each(self, selector, expression="it.textContent"):
        """In one step, since the page replaces its elements every second."""
        return self.driver.execute_script(
            f"return [...document.querySelectorAll(arguments[0])].map(it => {expression})", selector)

    def complaints(self):
        """Script errors, failed loads and breaches of the content policy, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]
