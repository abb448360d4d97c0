"""The leave-one-out study."""
