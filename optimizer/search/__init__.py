"""The search for the fewest instructions. WarmStart reading at `loop.py`."""
