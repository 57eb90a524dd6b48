import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def tab():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("The report is tested in Chromium, which is not on the PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page()
        page.set_default_timeout(120_000)
        yield page
        browser.close()


@pytest.fixture
def report(client, tab):
    """Opens a job's report, which must fetch nothing, log nothing and fit a phone and a desktop."""
    noise = []
    tab.on("request", noise_of := lambda event: noise.append(event))
    tab.on("console", noise_of)

    def opened(job):
        tab.set_content(client.artifact(job, "report.html").text)
        for width in (340, 1100):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate(LAYOUT_FAULTS) == []
        assert noise == []
        assert tab.locator("script, img, iframe, a").count() == 0
        return tab

    yield opened
    tab.remove_listener("request", noise_of)
    tab.remove_listener("console", noise_of)


LAYOUT_FAULTS = """() => {
  const faults = [], box = element => element.getBoundingClientRect();
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  for (const card of document.querySelectorAll(".card"))
    if (card.scrollWidth > card.clientWidth) faults.push(`${card.id} overflows`);
  for (const chart of document.querySelectorAll(".chart")) {
    const labels = [...chart.querySelectorAll("text")], edge = box(chart.parentNode);
    labels.forEach((label, at) => {
      const a = box(label);
      if (a.height < 9 || a.left < edge.left || a.right > edge.right)
        faults.push(`${label.textContent} is too small or outside`);
      for (const b of labels.slice(at + 1).map(box))
        if (a.left < b.right && b.left < a.right && a.top < b.bottom - 2 && b.top < a.bottom - 2)
          faults.push(`${label.textContent} touches another label`);
    });
  }
  return faults;
}"""
