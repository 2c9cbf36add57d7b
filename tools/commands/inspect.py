"""`faultwatch inspect`."""

from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Option

from monitor.model import Model
from tools.summary import full_summary


def inspect(
    model_file: Annotated[Path, Argument(metavar="MODEL")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say what a model holds, and what it was trained on."""
    model = Model.load(model_file)
    print(
        msgspec.json.format(msgspec.json.encode(model.describe())).decode()
        if as_json
        else full_summary(model)
    )
