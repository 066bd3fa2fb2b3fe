"""Has vendors' own SDKs read the stand-ins: a healthy reply, and their own error for a dead key."""

import json
import subprocess
import sys
from collections.abc import Callable

import anthropic
import cloudflare
import openai
import openrouter
import slack_sdk
import stripe
from google import genai
from google.genai import errors as genai_errors
from openrouter import errors as openrouter_errors
from slack_sdk.errors import SlackApiError


def with_anthropic(url: str, key: str) -> object:
    return anthropic.Anthropic(base_url=url, api_key=key).models.list().data[0].id


def with_cloudflare(url: str, key: str) -> object:
    client = cloudflare.Cloudflare(base_url=f"{url}/client/v4", api_token=key)
    token = client.user.tokens.verify()
    return token and token.status


def with_gemini(url: str, key: str) -> object:
    with genai.Client(api_key=key, http_options={"base_url": url}) as client:
        return client.models.list()[0].name


def with_openai(url: str, key: str) -> object:
    return openai.OpenAI(base_url=f"{url}/v1", api_key=key).models.list().data[0].id


def with_openrouter(url: str, key: str) -> object:
    with openrouter.OpenRouter(server_url=f"{url}/api/v1", api_key=key) as client:
        return client.api_keys.get_current_key_metadata().data.limit_remaining


def with_slack(url: str, key: str) -> object:
    return slack_sdk.WebClient(base_url=f"{url}/api/", token=key).auth_test()["ok"]


def with_stripe(url: str, key: str) -> object:
    client = stripe.StripeClient(key, base_addresses={"api": url})
    return client.v1.products.list().data[0].id


CHECKS: dict[str, tuple[Callable[[str, str], object], object, type[Exception]]] = {
    "anthropic": (with_anthropic, "claude-x", anthropic.AuthenticationError),
    "cloudflare": (with_cloudflare, "active", cloudflare.AuthenticationError),
    "gemini": (with_gemini, "models/gemini-2.5-flash", genai_errors.ClientError),
    "openai": (with_openai, "gpt-4.1", openai.AuthenticationError),
    "openrouter": (with_openrouter, 38.5, openrouter_errors.UnauthorizedResponseError),
    "slack": (with_slack, True, SlackApiError),
    "stripe": (with_stripe, "prod_1", stripe.AuthenticationError),
}

with subprocess.Popen(sys.argv[1], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
    assert server.stdout
    started = json.loads(server.stdout.readline())
    for kind, (read, expected, refusal) in CHECKS.items():
        address = started["urls"][kind]
        assert read(address, started["key"]) == expected, kind
        try:
            read(address, "a-dead-key")
        except refusal:
            print(f"ok: the SDK for {kind} reads its stand-in")
        else:
            sys.exit(f"FAILED: the SDK for {kind} took a dead key")
