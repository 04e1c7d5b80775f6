"""`jb view` served from a thread, and read as a browser would read it."""

import html
import re
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from threading import Thread
from urllib.parse import urlencode, urlsplit

from judgementbench import Benchmark
from judgementbench.workbench.server import WorkbenchServer
from judgementbench.workbench.state import Workbench
from judgementbench.workbench.visit import Addresses


@dataclass(frozen=True)
class Page:
    address: str
    status: int
    headers: dict
    source: str

    @property
    def text(self):
        main = re.sub("</t[dh]>|<br>", " ", self.source.rpartition("</header>")[2])
        return " ".join(html.unescape(re.sub("<[^>]*>", "", main)).split())

    @property
    def links(self):
        return [html.unescape(link).partition("#")[0] for link in re.findall(r'href="(/[^"]*)"', self.source)]

    @property
    def listed(self):
        """The items in its lists, as "task, item"."""
        return re.findall(r"<li>\s*<a [^>]*>([^<]*, [^<]*)</a>", self.source)

    def link(self, screen):
        return next(link for link in self.links if link.startswith(f"/{screen}?"))


class Viewer:
    def __init__(self, address):
        self.address, self.host = address, urlsplit(address).netloc
        self.at = Addresses(address.partition("token=")[2])
        self.in_holdout = Addresses(self.at.token, "holdout")

    def request(self, address, form=None, status=200, **headers):
        connection = HTTPConnection(self.host)
        connection.request("GET" if form is None else "POST", address, form and urlencode(form), headers)
        response = connection.getresponse()
        page = Page(address, response.status, dict(response.getheaders()), response.read().decode())
        connection.close()
        if page.status == 303:
            return self.request(page.headers["location"], status=status)
        assert status is None or page.status == status, (address, page.text)
        return page

    def get(self, screen="", status=200, **parameters):
        return self.request(self.at(screen, **parameters), status=status)

    def crawl(self, start, most=6):
        """Follows links, to at most `most` pages of each screen."""
        waiting, seen, counts = [start], {start}, Counter()
        while waiting:
            yield (page := self.request(waiting.pop(0), status=None))
            for link in page.links:
                screen = link.partition("?")[0]
                if link not in seen and counts[screen] < most:
                    seen.add(link)
                    counts[screen] += 1
                    waiting.append(link)


@contextmanager
def viewing(space):
    server = WorkbenchServer(Workbench(Benchmark(space.root)))
    thread = Thread(target=server.serve_until_stopped)
    thread.start()
    try:
        yield Viewer(server.address)
    finally:
        server.should_exit = server.force_exit = True
        thread.join()
