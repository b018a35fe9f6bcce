"""`buildtool build`."""

from typing import Annotated

import typer

from buildtool.cli import completion
from buildtool.cli.console import megabytes, short
from buildtool.cli.options import Call, CompileOnly, shared_options
from buildtool.workflows.build import build


@shared_options()
def command(
    call: Call,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TARGET | NAME=VALUE]...",
            help="Targets (default: all), and settings, Make style.",
            autocompletion=completion.targets,
            show_default=False,
        ),
    ] = None,
    compile_only: CompileOnly = False,
    configure_only: Annotated[
        bool, typer.Option("--configure-only", help="Stop before compiling.")
    ] = False,
    list_targets: Annotated[bool, typer.Option("--list", help="Name the targets.")] = False,
) -> None:
    """Fetch what is needed, configure and build."""
    request, targets = call.split(words, compile_only=compile_only)
    result = build(request, targets, configure_only=configure_only or list_targets)
    console = call.console
    if result.downloaded_bytes:
        console.note(f"downloaded {megabytes(result.downloaded_bytes)}")
    if list_targets:
        console.say("\n".join(result.targets))
    elif configure_only:
        console.say(f"configured {short(result.build_dir)}")
    else:
        names = f": {', '.join(result.artifacts)}" if 0 < len(result.artifacts) <= 24 else ""
        console.say(f"built {short(result.build_dir)}{names}")
    console.result(result)
