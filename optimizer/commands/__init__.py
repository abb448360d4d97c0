"""One file for what each command does. Parsing and printing are in `cli`."""
