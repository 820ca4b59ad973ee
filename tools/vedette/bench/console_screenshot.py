"""`python -m vedette.bench.console_screenshot FILE`: the demo's console, as the intruder nears."""

import re
import subprocess
import sys

from vedette.bench.console_rig import chromium
from vedette.bench.harness import VEDETTE
from vedette.bench.waiting import PATIENCE_S


def main(path: str) -> None:
    command = [*VEDETTE, "demo", "--no-open", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = next(line for line in demo.stdout or () if "nodes are up" in line).split()[-1]
            with chromium() as browser:
                page = browser.new_page(
                    viewport={"width": 1366, "height": 768},
                    device_scale_factor=1.5,
                    color_scheme="dark",
                )
                page.goto(url)
                near = page.locator("#countdown b", has_text=re.compile("^1[0-3] s"))
                near.wait_for(timeout=PATIENCE_S * 1000)
                page.screenshot(path=path, animations="disabled")
        finally:
            demo.terminate()


if __name__ == "__main__":
    main(sys.argv[1])
