"""Stripback finds the fewest instructions that an agent's tools need.

The public interface is the `stripback` command and the files that it reads and writes.
The modules of this package are internal.
"""
