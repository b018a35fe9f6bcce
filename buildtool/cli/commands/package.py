"""`buildtool package`."""

from pathlib import Path
from typing import Annotated

import typer

from buildtool.cli.console import short
from buildtool.cli.options import Call, CompileOnly, SettingWords, shared_options
from buildtool.host import system
from buildtool.workflows.package import package

_MOST_SKIPS = 3


@shared_options()
def command(
    call: Call,
    words: SettingWords = None,
    output: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The archive's folder, if not dist.")
    ] = None,
    prefix: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Install here, and make no archive.")
    ] = None,
    bundle: Annotated[
        bool, typer.Option("--bundle", help="Add NVIDIA's and the compiler's libraries.")
    ] = False,
    no_test: Annotated[bool, typer.Option("--no-test", help="Leave the smoke test out.")] = False,
    compile_only: CompileOnly = False,
) -> None:
    """Make a relocatable, tested archive of what is installed.

    Examples:
      buildtool package
      buildtool package --profile linux-cuda --bundle
    """
    request = call.with_settings(words, compile_only=compile_only)
    made = package(request, output=output, prefix=prefix, bundle=bundle, smoke_test=not no_test)
    console, fields = call.console, made._asdict()
    del fields["tests"]
    counts = {"passed": made.passed, "skipped": made.skipped}
    if counts["passed"]:
        console.say("smoke test: {passed} passed, {skipped} skipped".format_map(counts))
        for test in [test for test in made.tests if test.status == "skipped"][:_MOST_SKIPS]:
            console.say(f"  skipped {test.name}: {test.reason}".removesuffix(": "))
    else:
        why = next((f" ({test.name}: {test.reason})" for test in made.tests if test.reason), "")
        console.warn(f"the package is untested: no test ran{why}")
    if made.requirements:
        on_windows = made.archive.suffix == ".zip" if made.archive else system.OS == "windows"
        console.say(f"needs NVIDIA's libraries: pip install {' '.join(made.requirements)}")
        console.say(
            "  to start a program by hand, add their folders in site-packages/nvidia to "
            f"{'PATH' if on_windows else 'LD_LIBRARY_PATH'}; --bundle packs them instead"
        )
    if made.system_libraries:
        console.say(f"needs from the system: {', '.join(made.system_libraries)}")
    console.say(f"wrote {short(made.archive)}" if made.archive else f"installed in {made.prefix}")
    console.result(fields.pop("build")._asdict() | fields | counts)
