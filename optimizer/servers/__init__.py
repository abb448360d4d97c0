"""Where tools come from, and the guard on calling them."""
