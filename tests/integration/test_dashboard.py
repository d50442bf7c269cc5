"""The Grafana dashboard asks only for what `/metrics` has."""

import json
import re
from collections import defaultdict

from django.conf import settings
from prometheus_client.parser import text_string_to_metric_families

DASHBOARD = json.loads((settings.BASE_DIR / "docker/grafana.json").read_text())


def labels_by_metric(api):
    """Returns each metric's labels, with the values that each has."""
    found = defaultdict(lambda: defaultdict(set))
    for family in text_string_to_metric_families(api.request("GET", "/metrics").text):
        # A gauge has no samples while there is nothing to measure.
        for name in {sample.name for sample in family.samples} or [family.name]:
            # Prometheus adds this label as it scrapes.
            found[name]["job"].add("$job")
        for sample in family.samples:
            for label, value in sample.labels.items():
                found[sample.name][label].add(value)
    return dict(found)


def test_every_query_names_real_metrics_labels_and_values(api, workers):
    # A text that is sent and one that is refused give the metrics by country their samples.
    limits = [{"per": "address", "count": 1, "perSeconds": 600}]
    user, type = api.user(), api.define(["sms"], limits=limits)
    workers.finish(api, api.notify(user, type))
    another = {"userId": user["userId"], "type": type, "idempotencyKey": "another"}
    assert api.request("POST", "/notifications", another).status_code == 429
    real = labels_by_metric(api)

    for target in (target for panel in DASHBOARD["panels"] for target in panel["targets"]):
        query = target["expr"]
        selectors = re.findall(r"(\w+)\{(.*?)\}", query)
        assert [name for name, _ in selectors] == re.findall(r"notifier_\w+", query) != []
        grouped = set(re.findall(r"\w+", " ".join(re.findall(r"\bby \((.*?)\)", query))))
        assert set(re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", ""))) <= grouped, query
        for name, matchers in selectors:
            assert grouped <= real[name].keys(), query
            for matcher in matchers.split(", "):
                label, value = re.fullmatch(r'(\w+)!?="(.*)"', matcher).groups()
                assert value in real[name].get(label, ()), query

    _, job = DASHBOARD["templating"]["list"]
    assert re.fullmatch(r"label_values\((\w+), job\)", job["query"])[1] in real


def test_every_panel_follows_the_chosen_data_source_and_job():
    for panel in DASHBOARD["panels"]:
        assert panel["datasource"] == {"type": "prometheus", "uid": "${datasource}"}
        for target in panel["targets"]:
            assert target["expr"].count('{job="$job"') == target["expr"].count("notifier_")
