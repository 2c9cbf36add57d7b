"""The options with which every online command reaches a daemon."""

import re
from pathlib import Path
from typing import Annotated, Any

import msgspec
from typer import Option

from monitor.errors import InputError

Address = Annotated[str, Option(metavar="ADDR", envvar="FAULTWATCH_ADDRESS", help="The daemon's address.")]
Key = Annotated[
    Path | None, Option(metavar="FILE", envvar="FAULTWATCH_KEY", help="Your secret key, where CURVE is on.")
]
ServerKey = Annotated[
    Path | None, Option(metavar="FILE", envvar="FAULTWATCH_SERVER_KEY", help="The daemon's public key.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
OneUnit = Annotated[str | None, Option(metavar="NAME", help="Only this unit.")]
By = Annotated[str | None, Option(metavar="NAME", help="Who is acting. Default: your login name.")]

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?)\s*(min|[smhd])\s*"


def print_json(content: Any) -> None:
    """One line. A number that is not finite becomes null."""
    print(msgspec.json.encode(content).decode(), flush=True)


def duration(text: str, flag: str) -> float:
    """Read `90s`, `30min`, `8h` or `1h30m` as seconds."""
    spelt = text.strip().lower()
    if not re.fullmatch(f"(?:{_PART})+", spelt):
        raise InputError(f"{flag}: {text!r} is not a duration. Give it with a unit, as in 30min, 8h or 2d.")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, spelt))
