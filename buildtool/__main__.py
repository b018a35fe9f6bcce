"""`python -m buildtool`."""

from buildtool.cli.app import main

main()
