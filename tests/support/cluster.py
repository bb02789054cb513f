"""Values of ``TF_CONFIG``."""

import json

TWO = ["127.0.0.1:1", "127.0.0.1:2"]


def config(cluster, job="worker", index=0):
    return json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})
