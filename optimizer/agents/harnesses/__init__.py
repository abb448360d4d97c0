"""One driver for each vendor's harness. They are listed in `config/registry.py`."""
