"""Wraps a model so that its requests are fitted to it, timed, metered and retried."""

import json
from dataclasses import dataclass, replace
from functools import cached_property

from optimizer.errors import Outage
from optimizer.models.fitting_client import FittingClient
from optimizer.models.protocol import CONTROL_QUESTION, Model, Reply, Request, calls_as_chat
from optimizer.models.provider_errors import WITHHELD, ProviderError
from optimizer.models.request_options import RequestOptions
from optimizer.models.spending_meter import PromptSize


class MeteredModel:
    def __init__(self, model: Model, client: FittingClient) -> None:
        self.price = client.price
        self._model, self._client = model, client

    async def reply(self, request: Request) -> Reply:
        return await self._client.send(_OwnRequest(self._model, request))

    async def close(self) -> None:
        await self._model.close()


@dataclass(frozen=True)
class _OwnRequest:
    model: Model
    request: Request

    async def send(self, options: RequestOptions) -> Reply:
        """Every error of a provider passes here, before it is sorted, stored or shown."""
        try:
            return await self.model.reply(replace(self.request, options=options))
        except ProviderError as error:
            error.is_withheld = self.request.is_private and error.may_quote
            raise
        except Outage:
            if not self.request.is_private:
                raise
            raise Outage(f"the model gave no reply that could be read; {WITHHELD}") from None

    def control(self) -> "_OwnRequest":
        control, refused = Request(CONTROL_QUESTION), self.request
        if not refused.tools_are_the_cases:
            control = replace(control, functions=refused.functions, catalog=refused.catalog)
        return _OwnRequest(self.model, control)

    @cached_property
    def size(self) -> PromptSize:
        """Measures only what came after the last reply whose usage is known."""
        request, steps = self.request, self.request.steps
        counted = [n for n, step in enumerate(steps) if not step.reply.usage_is_estimated]
        new, known = steps[counted[-1] if counted else 0 :], 0
        parts: list[object] = [[call.result for call in step.outcomes] for step in new]
        if counted:
            known = new[0].reply.usage.input + new[0].reply.usage.output
            parts += [function.fields() for step in new for function in step.loads]
        else:
            functions = [function.fields() for function in request.functions]
            parts += [request.system, request.first_messages(calls_as_chat), functions]
        parts += [step.reply.raw for step in new if step.reply.usage_is_estimated]
        images, new_images = (sum(step.image_count for step in some) for some in (steps, new))
        deferred = request.catalog.size if request.catalog else 0
        return PromptSize(len(json.dumps(parts, default=str)), known, images, new_images, deferred)
