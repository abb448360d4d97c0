"""One `Model` class for each provider. They are listed in `config/registry.py`."""
