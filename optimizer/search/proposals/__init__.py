"""From failing traces to words worth trying: clusters, the proposer and the check for leaks."""
