"""One module for each command, or for a few that belong together. `tools.cli` lists them."""
