"""Headless Chromium, which can reach nothing but loopback."""

import os
import shutil
import tempfile
import unittest

from tools.ports import free_ports

FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars",
         "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
BOX = "it.getBoundingClientRect().toJSON()"


class Browser:
    """`add_cleanup` is that of a test, or of a module whose tests share it."""

    def __init__(self, add_cleanup):
        if not (shutil.which("chromium") and shutil.which("chromedriver")):
            raise unittest.SkipTest("no browser: apt-get install chromium chromium-driver python3-selenium")
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service
        profile = tempfile.TemporaryDirectory(prefix="tidemark-browser-", ignore_cleanup_errors=True)
        add_cleanup(profile.cleanup)
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in (*FLAGS, f"--user-data-dir={profile.name}"):
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        service = Service(shutil.which("chromedriver"), port=free_ports(1))
        self.driver = webdriver.Chrome(service=service, options=options)
        add_cleanup(self.driver.quit)
        self.emulate()

    def emulate(self, width=1280, height=800, scheme="dark"):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def each(self, selector, expression="it.textContent"):
        """In one step, since the page changes every second."""
        return self.driver.execute_script(
            f"return [...document.querySelectorAll(arguments[0])].map(it => {expression})", selector)

    def click(self, selector, text=""):
        """With the mouse, on the first match that starts with the text."""
        self.driver.execute_script(
            "const it = [...document.querySelectorAll(arguments[0])]"
            "    .find(it => it.textContent.startsWith(arguments[1]));"
            "it.scrollIntoView({block: 'center'}); return it", selector, text).click()

    def tap(self, selector, across=0.5):
        """With a finger, so far across the first match."""
        self.each(selector, "it.scrollIntoView({block: 'center'})")
        box = self.each(selector, BOX)[0]
        point = {"x": box["left"] + across * box["width"], "y": box["top"] + box["height"] / 2}
        for kind, points in (("touchStart", [point]), ("touchEnd", [])):
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def press(self, *keys):
        """Each is text, or the name of a key, such as TAB."""
        from selenium.webdriver import ActionChains, Keys
        ActionChains(self.driver).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()

    def complaints(self):
        """Script errors, failed loads and breaches of the content policy, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]
