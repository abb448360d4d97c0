"""The audit: rules that find wasteful or misleading tool results, without a model."""
