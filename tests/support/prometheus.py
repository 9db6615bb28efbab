"""A private Prometheus that loads deploy/prometheus and scrapes one daemon."""

import http.client
import json
import shutil
import subprocess
import time
from pathlib import Path
from urllib.parse import urlencode

from tests.support.ports import free_port, is_open, need, wait_until

SNIPPETS = Path(__file__).parents[2] / "deploy/prometheus"


class Prometheus:
    """A context manager. It scrapes and evaluates four times a second."""

    def __init__(self, folder, target_port):
        self.program, self.port, self.folder = need("prometheus"), free_port(), Path(folder)
        shutil.copytree(SNIPPETS, self.folder)
        config = self.folder / "prometheus.yml"
        text = config.read_text().replace("spamd:9783", f"127.0.0.1:{target_port}")
        config.write_text(text.replace("15s", "250ms"))
        self._moment = {}

    def get(self, route, **parameters):
        """The answer's data, or None until Prometheus is ready."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request("GET", f"/api/v1/{route}?{urlencode(parameters)}")
            response = connection.getresponse()
            text = response.read()
        finally:
            connection.close()
        assert response.status in (200, 503), text
        return json.loads(text)["data"] if response.status == 200 else None

    def query(self, expression):
        answer = self.get("query", query=expression, **self._moment)
        return [float(series["value"][1]) for series in answer["result"]]

    def hold_at_next_scrape(self):
        """Answer all later queries as of the next good scrape. One that times out blanks every series."""
        fresh = f"timestamp(up) > {time.time()} and up == 1"
        [moment] = wait_until(lambda: self.query(fresh), "a good scrape")
        self._moment = {"time": moment}

    def __enter__(self):
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"]
        command = [self.program, *flags, f"--web.listen-address=127.0.0.1:{self.port}"]
        self.process = subprocess.Popen(command, cwd=self.folder)
        try:
            wait_until(lambda: is_open(self.port) and self.get("query", query="1"), "Prometheus to start", 60)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
