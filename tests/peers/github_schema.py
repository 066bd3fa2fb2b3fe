"""Checks the stand-in's replies about Actions against GitHub's published description of its API."""

import json
import re
import sys
from pathlib import Path

from openapi_schema_validator import OAS30Validator

description = json.loads(Path(sys.argv[1]).read_text())
ROUTES = {
    r"/actions/workflows$": "/repos/{owner}/{repo}/actions/workflows",
    r"/runs$": "/repos/{owner}/{repo}/actions/workflows/{workflow_id}/runs",
    r"/contents/": "/repos/{owner}/{repo}/contents/{path}",
}

replies = json.loads(Path(sys.argv[2]).read_text())
for reply in replies:
    path, _, query = reply["request"].removeprefix("GET ").partition("?")
    (route,) = (route for pattern, route in ROUTES.items() if re.search(pattern, path))
    operation = description["paths"][route]["get"]
    for name in re.findall(r"(\w+)=", query):
        assert name.replace("_", "-") in json.dumps(operation["parameters"]), name
    schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
    if "contents" in route:
        schema = {"$ref": "#/components/schemas/content-file"}
    OAS30Validator({**schema, "components": description["components"]}).validate(reply["body"])
print(f"ok: {len(replies)} replies fit GitHub's schema")
