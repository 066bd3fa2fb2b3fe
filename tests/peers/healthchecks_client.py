"""Drives a running `host serve` with the PyPI client for Healthchecks, unchanged."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from healthchecks_io import CheckCreate, CheckNotFoundError, CheckUpdate, Client, HCAPIAuthError


def raises(error: type[Exception], call: Callable[[], object]) -> bool:
    try:
        call()
    except error:
        return True
    return False


def manage(url: str, keys: dict[str, str], version: int) -> None:
    def client_with(key: str) -> Client:
        return Client(key, keys["pingKey"], f"{url}/api/", f"{url}/ping/", version)

    client = client_with(keys["accessKey"])
    new = CheckCreate(name="DB dump", tags="db", schedule="0 3 * * *", tz="Europe/Paris")
    check = client.create_check(new)
    uuid = str(check.uuid)
    assert check.status == "new"
    assert [each.name for each in client.get_checks(tags=["db"])] == ["DB dump"]

    assert client.start_ping(uuid=uuid) == (True, "OK")
    client.exit_code_ping(3, uuid=uuid, data="no room")
    assert client.get_check(uuid).status == "down"
    client.success_ping(slug="db-dump")
    assert (client.get_check(uuid).status, client.get_check(uuid).n_pings) == ("up", 3)
    assert [ping.type for ping in client.get_check_pings(uuid)] == ["success", "fail", "start"]
    # Its get_check_flips expects a bare list, which Healthchecks itself does not send.
    assert client.update_check(uuid, CheckUpdate(grace=120)).grace == 120
    assert set(client.get_badges()) == {"*", "db"}
    assert client.get_integrations() == []

    reader = client_with(keys["readKey"])
    unique_key = str(reader.get_checks(tags=["db"])[0].unique_key)
    assert reader.get_check(unique_key).uuid is None
    assert raises(HCAPIAuthError, lambda: reader.pause_check(uuid))

    assert client.pause_check(uuid).status == "paused"
    assert client.delete_check(uuid).name == "DB dump"
    assert raises(CheckNotFoundError, lambda: client.get_check(uuid))
    assert raises(CheckNotFoundError, lambda: client.fail_ping(uuid=uuid))
    print(f"ok: Healthchecks' client creates, lists, pings, pauses and deletes with v{version}")


if __name__ == "__main__":
    for api_version in (1, 2, 3):
        manage(sys.argv[1], json.loads(Path(sys.argv[2]).read_text()), api_version)
