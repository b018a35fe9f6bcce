"""One module a command. Each has `command`: a function, or a Typer for a group of them."""
