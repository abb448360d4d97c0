"""Edits of errors. They cost nothing until a call fails."""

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
    """Text that the error has, in any letter case. It is never a pattern."""

    def applies(self, exchange: Exchange) -> bool:
        said = exchange.output.shown.casefold()
        return exchange.is_error and (self.match or "").casefold() in said

    @property
    def errors(self) -> str:
        return f'errors with "{self.match}"' if self.match else "errors"


class FlagError(Execution):
    def describe(self) -> str:
        how = f'starts with "{self.match}"' if self.match else "reads like one"
        return f"Flag a result as an error when it {how}."

    async def shape(self, exchange: Exchange) -> None:
        said = exchange.output.shown
        if self.match:
            exchange.is_error |= said.lstrip().casefold().startswith(self.match.casefold())
        else:
            exchange.is_error |= error_text.looks_like_error(said)


class RewriteError(Execution):
    say: Text | None = None
    next: error_text.NextStep | None = None

    def describe(self) -> str:
        into = f": {self.say}" if self.say else " into one line that names the fix."
        return f"Rewrite {self.errors}{into}"

    async def shape(self, exchange: Exchange) -> None:
        if not self.applies(exchange):
            return
        said, view = exchange.output.shown, exchange.view
        step = self.next or error_text.right_step(said)
        broken = step in (None, "fix") and error_text.broken_argument(
            view.tool["inputSchema"], exchange.given
        )
        cause = (self.say or broken or error_text.cause(said)).rstrip(". ")
        # Where the cause is not known, no next step is made up, and the server's own stands.
        step = step or ("fix" if broken else error_text.advice(said))
        exchange.say(f"{cause}. {NEXT_STEPS[step]}" if step else f"{cause}.")
        exchange.notes.clear()


class ErrorHint(Execution):
    say: Text

    def describe(self) -> str:
        return f"Add to {self.errors}: {self.say}"

    async def shape(self, exchange: Exchange) -> None:
        if self.applies(exchange):
            exchange.notes.append(self.say)
