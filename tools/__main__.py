"""`python -m tools` is the `faultwatch` command."""

from tools.cli import main

main()
