"""The audit's rules, by topic."""
