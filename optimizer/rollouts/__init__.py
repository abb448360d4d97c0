"""Running rollouts, and storing them."""
