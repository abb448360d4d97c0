"""From a model's prefix to its adapter. SDKs are slow to import, so only the one in use is."""

from collections.abc import Callable

from optimizer.models.metered_model import MeteredModel
from optimizer.models.prices import Price, price_of
from optimizer.models.protocol import Model
from optimizer.models.provider_errors import Role
from optimizer.models.spending_meter import Meter
from optimizer.templates import Prompts


def open_model(
    role: Role, meter: Meter, prompts: Prompts, say: Callable[[str], None]
) -> MeteredModel:
    """Checks the key and the price, and loads a local model. No request is sent."""
    price = checked_price(role, meter)
    return MeteredModel(_adapter(role, prompts, say), price, role.settings.max_output_tokens, meter)


def checked_price(role: Role, meter: Meter) -> Price:
    price = price_of(role.settings)
    if meter.limit is not None and not price.known and role.settings.provider != "local":
        raise role.error(
            f"no price is known for {role.settings.model}, so budget.usd cannot hold. "
            "Add price = { input = …, output = … }, in USD per million tokens."
        )
    return price


def _adapter(role: Role, prompts: Prompts, say: Callable[[str], None]) -> Model:
    match role.settings.provider:
        case "openai":
            from optimizer.models.providers.openai_responses import ResponsesModel

            return ResponsesModel(role)
        case "openai-chat":
            from optimizer.models.providers.openai_chat import ChatModel

            return ChatModel(role)
        case "anthropic":
            from optimizer.models.providers.anthropic_messages import MessagesModel

            return MessagesModel(role)
        case _:
            try:
                from optimizer.models.providers.local import LocalModel
            except ModuleNotFoundError as error:
                raise role.error(
                    f"a local model needs {error.name}, which is not installed. "
                    'Install Stripback with its "local" extra: pip install ".[local]".'
                ) from None
            return LocalModel(role, prompts, say)
