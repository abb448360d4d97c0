"""The audit's rules. A new one is a function under `@rule` and an entry here."""

from optimizer.audit.rules import ambiguous_results, error_messages, wasted_tokens

RULES = [
    wasted_tokens.too_large,
    wasted_tokens.blob,
    wasted_tokens.repeated_keys,
    wasted_tokens.duplicated_content,
    wasted_tokens.self_echo,
    wasted_tokens.prose_data,
    ambiguous_results.unclear_unit,
    ambiguous_results.bare_empty,
    ambiguous_results.silent_truncation,
    ambiguous_results.unusable_id,
    error_messages.unhelpful_error,
    error_messages.schema_echo,
    error_messages.error_not_flagged,
    error_messages.wrong_next_step,
]
