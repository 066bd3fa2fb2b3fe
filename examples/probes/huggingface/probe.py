"""A probe in Python, for Hugging Face access tokens. From this folder:

pip install componentize-py
componentize-py -d ../../../wit -w integration-probe componentize probe -o huggingface.wasm
"""

import json
from urllib.parse import quote

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.metadata import Description
from wit_world.imports import grants, http
from wit_world.imports.reports import Finding, Layer, Report, Status


class ProblemError(Exception):
    """Ends the check with a finding."""

    def __init__(self, status: Status, cause: str, observation: str, detail: str) -> None:
        passing = cause == "busy"
        self.finding = Finding(status, cause, passing, detail, observation, remedy="")


class Metadata(exports.Metadata):
    def describe(self) -> Description:
        return Description("huggingface", "Hugging Face", "1.0.0", "🤗", "HF_TOKEN")


class Integration(exports.Integration):
    def ask(self, settings: str, grant: grants.Grant) -> None:
        grant.default_origin("https://huggingface.co")
        grant.key_in_header("Authorization", "Bearer ")
        grant.route("GET", "/api/whoami-v2", grants.BodyRule_Empty())
        grant.route("GET", "/api/models?author&limit", grants.BodyRule_Empty())

    def check(self, settings: str, report: Report) -> None:
        layer = Layer.VALIDITY
        try:
            account = get("/api/whoami-v2")
            if not isinstance(account, dict) or not isinstance(account.get("name"), str):
                raise not_understood("the reply names no account")
            report.layer(layer, passed(f"signed in as {account['name']}"))

            layer = Layer.READ
            models = get(f"/api/models?author={quote(account['name'], safe='')}&limit=1")
            if not isinstance(models, list):
                raise not_understood("the reply is not a list")
            report.layer(layer, passed("listed the account's models"))
        except ProblemError as problem:
            report.layer(layer, problem.finding)


def get(path: str) -> object:
    try:
        with http.send(http.Request("GET", path)) as response:
            status, body = response.status(), b"".join(iter(response.read, b""))
    except Err as error:
        raise ProblemError(Status.UNKNOWN, "", "It could not be reached.", str(error)) from error

    evidence = f"GET {path} answered {status}"
    try:
        reply = json.loads(body)
    except ValueError as error:
        raise not_understood(evidence) from error
    if status == 401:
        raise ProblemError(Status.FAIL, "key-rejected", "The key was rejected.", evidence)
    if status == 403:
        raise ProblemError(Status.WARN, "permission", "The key lacks a permission.", evidence)
    if status == 429 or status >= 500:
        raise ProblemError(Status.WARN, "busy", "It is turning requests away.", evidence)
    return reply


def passed(detail: str) -> Finding:
    return Finding(Status.PASS, cause="", passing=False, detail=detail, observation="", remedy="")


def not_understood(detail: str) -> ProblemError:
    return ProblemError(Status.UNKNOWN, "", "The reply was not understood.", detail)
