"""The least that a typer command can cost."""

import typer

if __name__ == "__main__":
    typer.run(lambda: None)
