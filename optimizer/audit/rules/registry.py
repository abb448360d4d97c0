"""The audit's rules: each `@rule` function of these modules. A new module is one entry here."""

from optimizer.audit.rule import Rule
from optimizer.audit.rules import ambiguous_results, error_messages, wasted_tokens

MODULES = [wasted_tokens, ambiguous_results, error_messages]
RULES = [item for module in MODULES for item in vars(module).values() if isinstance(item, Rule)]
