"""A running `sluice serve`, and requests to it."""

import http.client
import json
import subprocess
import time
from urllib.parse import urlsplit

from helpers.program import PROGRAM


class Server:
    def __init__(self, *arguments, process=None):
        """`process` is one that has been started with --serve."""
        command = [PROGRAM, "serve", "--port", "0", *map(str, arguments)]
        self.process = process or subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().strip()
        parts = urlsplit(self.address)
        self.port, self.token = parts.port, parts.query.removeprefix("token=")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def send(self, method, path, body=None, **headers):
        """The status and the body. A header that is None is left out."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"} | headers
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, body, {name: value for name, value in headers.items() if value})
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def ask(self, route, status=200, **request):
        got, body = self.send("POST", f"/api/{route}", json.dumps(request))
        assert got == status, body
        return json.loads(body)

    def cards(self, count=200, **query):
        return self.ask("cards", query={"table": "samples/train"} | query, count=count)

    def overview_when(self, holds):
        deadline = time.monotonic() + 120
        while not holds(overview := self.ask("overview")):
            assert time.monotonic() < deadline, overview["notes"]
            time.sleep(0.05)
        return overview

    def ranked(self):
        return self.overview_when(lambda overview: overview["lists"][0]["is_ranked"])
