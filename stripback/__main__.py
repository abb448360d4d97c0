"""`python -m stripback` is the `stripback` command."""

from optimizer.cli import main

main()
