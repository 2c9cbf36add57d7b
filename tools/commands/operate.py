"""`faultwatch status`, `alarms`, `ack`, `shelve`, `unshelve`, `service` and `reload`."""

from typing import Annotated, Literal, cast

from typer import Argument, Option

from monitor.clients.operator import Operator
from monitor.errors import InputError
from monitor.protocol import DEFAULT_ADDRESS, Service
from tools.commands.client_flags import Address, By, Json, Key, OneUnit, ServerKey, duration, print_json
from tools.terminal import tell
from tools.wording import alarm_table, one_line, status_text

AlarmId = Annotated[int, Argument(metavar="ALARM_ID", min=1, help="As `faultwatch alarms` lists it.")]


def status(
    *,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
    unit: OneUnit = None,
    timeout: Annotated[float, Option(metavar="SECONDS", min=0.1, help="How long to wait for an answer.")] = 3,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Report on a daemon and its units. Exit with 0 only when it is ready."""
    with Operator(address, key=key, server_key=server_key, timeout=timeout) as daemon:
        report = daemon.status(unit)
    if as_json:
        print_json(report)
    else:
        print(status_text(report))
    if not report["ready"]:
        raise InputError(report["problem"])


def alarms(
    *,
    address: Address = DEFAULT_ADDRESS,
    history: Annotated[bool, Option("--history", help="List past alarms too, newest first.")] = False,
    limit: Annotated[int, Option(metavar="N", min=0, help="How much history to list. 0 is all.")] = 100,
    as_json: Json = False,
    unit: OneUnit = None,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """List the standing alarms, most urgent first."""
    with Operator(address, key=key, server_key=server_key) as daemon:
        found = daemon.history(unit, limit or None) if history else daemon.alarms(unit)
    if as_json:
        print_json(found)
    elif found:
        print(alarm_table(found))
    else:
        tell("No alarms." if history else "No standing alarms.")
    if history and len(found) == limit > 0:
        tell(f"These are the latest {limit}. --limit 0 lists them all.")


def ack(
    alarm_id: AlarmId,
    *,
    comment: Annotated[str, Option(metavar="TEXT", help="Stored with the action.")] = "",
    label: Annotated[
        str | None, Option(metavar="FAULT", help="What it really was, or `normal`. `export` uses this.")
    ] = None,
    by: By = None,
    address: Address = DEFAULT_ADDRESS,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Acknowledge an alarm."""
    with Operator(address, key=key, server_key=server_key) as daemon:
        print(alarm_table([daemon.ack(alarm_id, comment, label, by)]))


def shelve(
    alarm_id: AlarmId,
    *,
    period: Annotated[str, Option("--for", metavar="DURATION", help="How long, such as 30min or 8h.")],
    reason: Annotated[str, Option(metavar="TEXT", help="Why.")],
    by: By = None,
    address: Address = DEFAULT_ADDRESS,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Put an alarm and its repeats aside for a while. They are still recorded."""
    with Operator(address, key=key, server_key=server_key) as daemon:
        print(alarm_table([daemon.shelve(alarm_id, duration(period, "--for"), reason, by)]))


def unshelve(
    alarm_id: AlarmId,
    *,
    by: By = None,
    address: Address = DEFAULT_ADDRESS,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Bring a shelved alarm back before its time."""
    with Operator(address, key=key, server_key=server_key) as daemon:
        print(alarm_table([daemon.unshelve(alarm_id, by)]))


def service(
    unit: Annotated[str, Argument(metavar="UNIT")],
    state: Annotated[Literal["running", "shutdown", "out-of-service", "retired"], Argument()],
    *,
    reason: Annotated[str, Option(metavar="TEXT", help="Why. Needed for out-of-service.")] = "",
    by: By = None,
    address: Address = DEFAULT_ADDRESS,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Say whether a unit is running. While shut down or out of service, its alarms are recorded but quiet.

    A retired unit is removed: its events stay, but its samples can no longer be exported.
    """
    with Operator(address, key=key, server_key=server_key) as daemon:
        now = daemon.set_service(unit, cast(Service, state.replace("-", "_")), reason, by)
    print(one_line(f"{unit}: {now.replace('_', '-')}"))


def reload(
    *, by: By = None, address: Address = DEFAULT_ADDRESS, key: Key = None, server_key: ServerKey = None
) -> None:
    """Have the daemon read its configuration and model files again. If any is bad, nothing changes."""
    with Operator(address, key=key, server_key=server_key) as daemon:
        print(f"Reloaded. Models: {', '.join(daemon.reload(by))}")
