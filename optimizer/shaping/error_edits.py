"""Edits of a tool's errors. They cost no tokens until a call fails."""

from typing import ClassVar

from optimizer.shaping import error_text
from optimizer.shaping.action import Action, Exchange, Text
from optimizer.surface.edits import Channel

NEXT_STEPS: dict[error_text.NextStep, str] = {
    "fix": "Correct the arguments and call again.",
    "retry": "The call itself is fine: retry it shortly.",
    "ask": "Do not retry: ask a person.",
}


class Execution(Action):
    channel: ClassVar[Channel] = "execution"
    match: Text | None = None
    """Text that the error must contain, in any letter case. It is not a regular expression."""

    def applies(self, exchange: Exchange) -> bool:
        text = exchange.output.shown.casefold()
        return exchange.is_error and (self.match or "").casefold() in text

    @property
    def errors(self) -> str:
        return f'errors with "{self.match}"' if self.match else "errors"


class FlagError(Execution):
    def describe(self) -> str:
        how = f'starts with "{self.match}"' if self.match else "reads like one"
        return f"Flag a result as an error when it {how}."

    async def edit_result(self, exchange: Exchange) -> None:
        text = exchange.output.shown
        if self.match:
            exchange.is_error |= text.lstrip().casefold().startswith(self.match.casefold())
        else:
            exchange.is_error |= error_text.looks_like_error(text)


class RewriteError(Execution):
    say: Text | None = None
    next: error_text.NextStep | None = None

    def describe(self) -> str:
        into = f": {self.say}" if self.say else " into one line that names the fix."
        return f"Rewrite {self.errors}{into}"

    async def edit_result(self, exchange: Exchange) -> None:
        if not self.applies(exchange):
            return
        text, schema = exchange.output.shown, exchange.view.tool["inputSchema"]
        step = self.next or error_text.step_for_cause(text)
        invalid = step in (None, "fix") and error_text.schema_violation(schema, exchange.given)
        cause = (self.say or invalid or error_text.cause(text)).rstrip(". ")
        # If the cause is unknown, keep the server's own advice and invent none.
        step = step or ("fix" if invalid else error_text.advice(text))
        exchange.set_text(f"{cause}. {NEXT_STEPS[step]}" if step else f"{cause}.")
        exchange.notes.clear()


class ErrorHint(Execution):
    say: Text

    def describe(self) -> str:
        return f"Add to {self.errors}: {self.say}"

    async def edit_result(self, exchange: Exchange) -> None:
        if self.applies(exchange):
            exchange.notes.append(self.say)
