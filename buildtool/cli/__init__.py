"""The command line: parse, call one workflow, print. Only this package uses typer and rich."""
