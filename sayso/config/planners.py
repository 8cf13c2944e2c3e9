"""The `models` and their prices, and a tenant's `workflows` and `agents`."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool, model_validator

from sayso.config.providers import PROVIDERS
from sayso.config.values import Deferred, Duration, Name, OneOrMore, Section, ToolName, short_for

ANY_PERSON = "person"
"""In `handoffs`: whoever reads the thread."""
USUAL_PERIOD = timedelta(hours=1)
Provenance = Literal["targets", "intent", "strict"]
"""From the loosest to the strictest."""


class Price(Section):
    """USD per million tokens."""

    input: Decimal = Field(ge=0, le=1_000_000)
    output: Decimal = Field(ge=0, le=1_000_000)
    cache_read: Decimal | None = Field(default=None, ge=0, le=1_000_000)
    """For input that the provider read from its cache. By default, the same as `input`."""
    cache_write: Decimal | None = Field(default=None, ge=0, le=1_000_000)
    """For input that it wrote there. By default 1.25 times `input` if Sayso asks for caching, or the same."""


class Model(Section):
    name: str
    """`provider:model`, as pydantic-ai spells it."""
    base_url: Deferred | None = None
    api_key: Deferred | None = None
    headers: dict[str, Deferred] = Field(default_factory=dict)
    """Sent with every request, as a company's gateway may need."""
    region: Deferred | None = None
    """For Bedrock and Vertex AI."""
    project: Deferred | None = None
    """For Vertex AI."""
    fallback: Name | None = None
    """Another model, which is asked while this one is unavailable."""
    prompt_cache: StrictBool = True
    """Whether to ask for an agent's prompts to be cached, where the provider needs asking."""
    price: Price | None = None
    """Required when the model's price is not known."""
    max_output_tokens: int = Field(default=8192, gt=0, strict=True)
    context_tokens: int = Field(default=100_000, gt=0, strict=True)
    """A longer context is shortened before it is sent."""
    pictures: StrictBool = True
    """Whether it takes pictures. If not, one that is attached is named to the asker as unread."""
    timeout: Duration = timedelta(minutes=2)
    """For one request."""
    max_attempts: int = Field(default=5, gt=0, strict=True)
    """Requests for one step, when the provider is busy or unreachable."""

    @property
    def asks_for_cache(self) -> bool:
        provider = PROVIDERS.get(self.name.partition(":")[0])
        return self.prompt_cache and provider is not None and provider.asks_for_cache


class WorkflowBudget(Section):
    max_steps: int = Field(gt=0, le=1_000_000, strict=True)
    deadline: Duration
    max_cost: Decimal | None = Field(default=None, gt=0, le=1_000_000)
    """USD. Required when the workflow names a model or agents."""
    max_repeats: int = Field(default=3, ge=2, strict=True)
    """The run stops once one call has given the same result this many times."""


class AgentBudget(WorkflowBudget):
    max_cost: Decimal | None = Field(gt=0, le=1_000_000)
    """USD. An outside agent has none."""


class Workflow(Section):
    python: str
    """`file.py:function` or `module:function`."""
    match: OneOrMore[str] = ()
    """Patterns searched for in the question, ignoring case. Named groups become arguments."""
    examples: OneOrMore[str] = ()
    """Questions that it answers, shown to someone whose question nothing takes."""
    tools: tuple[ToolName, ...] = ()
    model: Name | None = None
    """The model behind `run.extract`."""
    agents: tuple[Name, ...] = ()
    """Those that `run.investigate` may ask."""
    budget: WorkflowBudget


class ScriptedCall(Section):
    tool: str
    arguments: dict[str, Any] | str = Field(default_factory=dict)


class ScriptedStep(Section):
    """Exactly one of `calls` and `answer`."""

    calls: tuple[ScriptedCall, ...] = ()
    answer: str | dict[str, Any] | None = None
    """A map is given as JSON."""


class AnswerChecks(Section):
    schema_: dict[str, Any] | None = Field(default=None, alias="schema")
    """A JSON Schema that the answer must fit."""
    cite: StrictBool = False
    """It must cite at least one observation, and only calls that really ran."""


class Fallback(Section):
    workflow: Name
    match: OneOrMore[str] = ()
    """It runs only for a question that fits one. By default it always runs, with the workflow's captures."""
    after_violations: int = Field(default=5, gt=0, strict=True)
    """After this many in a row, the agent is switched off and the workflow takes its questions."""


class Agent(Section):
    """Exactly one of `model`, `script` and `external`."""

    model: Name | None = None
    script: tuple[ScriptedStep, ...] = ()
    """Fixed proposals in place of a model, for tests. The last one repeats."""
    external: StrictBool = False
    """It runs elsewhere, and proposes its calls with a token from `sayso token create --agent`."""
    hold: Duration = timedelta(seconds=45)
    """How long an outside agent's request waits for its call, before it is answered as pending."""
    period: Duration = USUAL_PERIOD
    """How far back an outside agent's steps, rejections, secret reads and retries count, for each token."""
    instructions: str = ""
    tools: tuple[ToolName, ...] = ()
    budget: AgentBudget
    provenance: Provenance | None = None
    """By default, the tenant's."""
    declare_effects: bool = Field(default=False, strict=True)
    """Holds it to its asker's intent, even if `provenance` is `targets`."""
    answer: AnswerChecks = AnswerChecks()
    handoffs: tuple[Name, ...] = ()
    """Whom it may hand its work to: agents, people, or `person` for whoever reads the thread."""
    fallback: Annotated[Fallback, short_for(Fallback, "workflow")] | None = None
    """The workflow that takes over when the gate, a budget or a loop stops it."""

    @model_validator(mode="before")
    @classmethod
    def _needs_no_cost_if_external(cls, written: Any) -> Any:
        is_external = isinstance(written, dict) and written.get("external") is True
        if is_external and isinstance(budget := written.get("budget"), dict):
            return written | {"budget": {"max_cost": None} | budget}
        return written


def with_fallback(models: Mapping[str, Model], name: str) -> list[Model]:
    """Return the model, and then its fallback if it names one. That one's own fallback is not used."""
    model = models[name]
    return [model, models[model.fallback]] if model.fallback else [model]


@cache
def known_price(name: str) -> Price | None:
    """Look up `provider:model` in the data bundled with genai-prices. Nothing is fetched.

    The dearest tier is used, so that a budget errs on the safe side.
    """
    prefix, _, model_name = name.partition(":")
    if prefix not in PROVIDERS or (seller := PROVIDERS[prefix].seller) is None:
        return None

    # The data is slow to load, and a configuration that states its prices never needs it.
    from genai_prices.data_snapshot import get_snapshot
    from genai_prices.types import TieredPrices

    def dearest(rate: Decimal | TieredPrices) -> Decimal:
        if isinstance(rate, TieredPrices):
            return max([rate.base, *(tier.price for tier in rate.tiers)])
        return rate

    try:
        _, model = get_snapshot().find_provider_model(model_name, None, seller, None)
    except LookupError:
        return None
    rates = vars(model.get_prices(datetime.now(UTC)))
    if rates.get("input_mtok") is None or rates.get("output_mtok") is None:
        return None
    known = {kind: rates.get(f"{kind}_mtok") for kind in Price.model_fields}
    return Price(**{kind: dearest(rate) for kind, rate in known.items() if rate is not None})
