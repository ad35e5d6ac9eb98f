"""Reads /metrics with the OpenMetrics parser of the Prometheus project."""

import os
import urllib.request

from prometheus_client.openmetrics.parser import text_string_to_metric_families

request = urllib.request.Request(os.environ["SERVER_URL"] + "/metrics")
request.add_header("Authorization", "Bearer " + os.environ["SERVER_TOKEN"])
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
with direct.open(request) as response:
    families = text_string_to_metric_families(response.read().decode())
    types = {family.name: family.type for family in families}

assert types["towpath_active_jobs"] == "gauge"
assert types["towpath_waiting_seconds"] == "counter"
assert types["towpath_commit_seconds"] == "histogram"
