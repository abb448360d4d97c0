"""The search for the fewest instructions. Start reading at `loop.py`."""
