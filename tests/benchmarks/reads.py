"""The rush for the lineup that follows a push."""

import re
import subprocess
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import requests

from config.stack.ports import free_port
from tests.benchmarks import matchday
from tests.benchmarks.figures import Figure, interleaved, ratio
from tests.benchmarks.receiver import running_nginx

NGINX_CONF = Path(__file__).parents[2] / "docker" / "nginx.conf"


def lineup(world):
    world.populate(200)
    path, site, port = f"/matches/{matchday.enter(world, 200)}/lineup", world.api.url, free_port()
    cached = f"http://127.0.0.1:{port}{path}"

    def rate(url):
        command = [
            "wrk",
            "-t1",
            "-c32",
            "-d3s",
            "-H",
            f"Authorization: Bearer {world.api.key}",
            url,
        ]
        report = subprocess.check_output(command, text=True)
        assert "Non-2xx" not in report, report
        return float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1])

    # The deployment's own configuration, moved to this machine's ports and folders.
    http = NGINX_CONF.read_text().partition("\nhttp {")[2].rpartition("}")[0]
    http = re.sub(r"^\s*(\w+_temp_path|access_log) .*$", "", http, flags=re.MULTILINE)
    http = http.replace("/tmp/", "").replace("web:8000", urlsplit(site).netloc)
    http = http.replace("listen 8080", f"listen 127.0.0.1:{port}")
    with running_nginx(world.folder / "proxy", http, port):
        rates = interleaved(
            empty=lambda: rate(f"{site}/healthz"),
            warm=lambda: rate(site + path),
            cached=lambda: rate(cached),
        )
        assert requests.get(cached, timeout=5).status_code == 401
    yield Figure("Reads: an empty Django view", median(rates["empty"]), "/s")
    yield Figure("Reads: the lineup", median(rates["warm"]), "/s")
    yield Figure("Reads: the lineup behind the micro-cache", median(rates["cached"]), "/s")
    yield Figure(
        "Ratio of the lineup to the empty view", ratio(rates["warm"], rates["empty"]), at_least=0.7
    )
