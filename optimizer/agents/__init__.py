"""The agents that attempt cases."""
