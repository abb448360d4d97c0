"""The model of what each edit does to each case. WarmStart reading at `model.py`."""
