"""The model of what each edit does to each case. Start reading at `model.py`."""
