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
    """A model's prices, in USD per million tokens."""

    input: Decimal = Field(ge=0, le=1_000_000)
    """The price of input tokens."""
    output: Decimal = Field(ge=0, le=1_000_000)
    """The price of output tokens."""
    cache_read: Decimal | None = Field(default=None, ge=0, le=1_000_000)
    """The price of input that the provider read from its cache. By default, the same as `input`."""
    cache_write: Decimal | None = Field(default=None, ge=0, le=1_000_000)
    """The price of input that the provider wrote to its cache.

    By default, 1.25 times `input` if Sayso asks for caching, and otherwise the same as `input`.
    """


class Model(Section):
    """A language model, and how to reach it."""

    name: str
    """The model, as `provider:model`.

    For any other OpenAI-compatible server, use the provider `openai-chat` with `base_url`.
    See docs/reference/models.md#providers.
    """
    base_url: Deferred | None = None
    """The address to send requests to, in place of the provider's own."""
    api_key: Deferred | None = None
    """The key to send with requests."""
    headers: dict[str, Deferred] = Field(default_factory=dict)
    """Headers to send with every request, as a company's gateway may need.

    See docs/reference/models.md#a-companys-gateway.
    """
    region: Deferred | None = None
    """The cloud region, for Bedrock and Vertex AI."""
    project: Deferred | None = None
    """The cloud project, for Vertex AI."""
    fallback: Name | None = None
    """Another model, which is asked while this one is unavailable.

    See docs/reference/models.md#a-second-model.
    """
    prompt_cache: StrictBool = True
    """Whether to ask the provider to cache an agent's prompts, if the provider needs asking.

    See docs/reference/models.md#prompt-caching.
    """
    price: Price | None = None
    """The model's prices. Required unless the `genai-prices` package knows the model."""
    max_output_tokens: int = Field(default=8192, gt=0, strict=True)
    """The most tokens that the model may write for one request."""
    context_tokens: int = Field(default=100_000, gt=0, strict=True)
    """A context with more tokens than this is shortened before it is sent."""
    pictures: StrictBool = True
    """Whether the model takes pictures. If not, the asker is told that an attached picture was not read."""
    timeout: Duration = timedelta(minutes=2)
    """How long one request may take."""
    max_attempts: int = Field(default=5, gt=0, strict=True)
    """The most requests for one step, when the provider is busy or unreachable."""

    @property
    def asks_for_cache(self) -> bool:
        provider = PROVIDERS.get(self.name.partition(":")[0])
        return self.prompt_cache and provider is not None and provider.asks_for_cache


class WorkflowBudget(Section):
    """The limits on one run of a workflow."""

    max_steps: int = Field(gt=0, le=1_000_000, strict=True)
    """The most steps that the run may take."""
    deadline: Duration
    """How long the run may take."""
    max_cost: Decimal | None = Field(default=None, gt=0, le=1_000_000)
    """The most USD that the run may spend on models. Required if the workflow has `model` or `agents`."""
    max_repeats: int = Field(default=3, ge=2, strict=True)
    """The run stops once one call has given the same result this many times."""


class AgentBudget(WorkflowBudget):
    """The limits on one run of an agent."""

    max_cost: Decimal | None = Field(gt=0, le=1_000_000)
    """The most USD that the run may spend on models. Leave it out for an `external` agent."""


class Workflow(Section):
    """A Python function of yours that answers a known kind of question.

    See docs/reference/models.md#workflows.
    """

    python: str
    """The function, as `file.py:function` or `module:function`."""
    match: OneOrMore[str] = ()
    """Regular expressions to search for in the question, ignoring case and formatting.

    Named groups become the function's arguments. Write each in single quotes.
    See docs/reference/questions.md#formatted-and-pasted-text.
    """
    examples: OneOrMore[str] = ()
    """Questions that the workflow answers. They are shown to someone whose question nothing takes."""
    tools: tuple[ToolName, ...] = ()
    """The tools that the workflow may call."""
    model: Name | None = None
    """The model that `run.extract` uses."""
    agents: tuple[Name, ...] = ()
    """The agents that `run.investigate` may ask. See docs/how-to/handoffs.md#investigations."""
    budget: WorkflowBudget
    """The limits on one run."""


class ScriptedCall(Section):
    """One call that a script proposes."""

    tool: str
    """The tool to call."""
    arguments: dict[str, Any] | str = Field(default_factory=dict)
    """The call's arguments."""


class ScriptedStep(Section):
    """One step of a script. Give exactly one of `calls` and `answer`."""

    calls: tuple[ScriptedCall, ...] = ()
    """The calls to propose."""
    answer: str | dict[str, Any] | None = None
    """The answer to give. A map is given as JSON."""


class AnswerChecks(Section):
    """What Sayso checks in an agent's answer. See docs/how-to/handoffs.md#checked-answers."""

    schema_: dict[str, Any] | None = Field(default=None, alias="schema")
    """A JSON Schema that the answer must fit."""
    cite: StrictBool = False
    """The answer must cite at least one result, and only results of calls that really ran."""


class Fallback(Section):
    """The workflow that takes over from an agent. A name alone stands for `workflow`."""

    workflow: Name
    """The workflow's name."""
    match: OneOrMore[str] = ()
    """If given, the workflow takes over only if one of these regular expressions fits the question.

    By default it always does, with the groups of its own `match`.
    """
    after_violations: int = Field(default=5, gt=0, strict=True)
    """After this many violations in a row, the agent is switched off and the workflow takes its questions.

    See docs/how-to/handoffs.md#switching-an-agent-off.
    """


class Agent(Section):
    """An agent chooses its own calls. Give exactly one of `model`, `script` and `external`."""

    model: Name | None = None
    """Which of the `models` the agent uses."""
    script: tuple[ScriptedStep, ...] = ()
    """Fixed steps in place of a model, for tests. The last step repeats."""
    external: StrictBool = False
    """The agent runs outside Sayso, and proposes its calls with a token from `sayso token create --agent`.

    See docs/reference/outside-agents.md.
    """
    hold: Duration = timedelta(seconds=45)
    """How long an outside agent's request waits for its call, before Sayso answers that the call is pending.
    """
    period: Duration = USUAL_PERIOD
    """How far back an outside agent's steps, rejections, secret reads and retries count, for each token."""
    instructions: str = ""
    """What the model is told about its job."""
    tools: tuple[ToolName, ...] = ()
    """The tools that the agent may call."""
    budget: AgentBudget
    """The limits on one run."""
    provenance: Provenance | None = None
    """The agent's own `provenance` level. By default, the tenant's."""
    declare_effects: bool = Field(default=False, strict=True)
    """Checks the agent's writes against what the asker asked for, even if `provenance` is `targets`.

    See docs/reasons/security.md#intent.
    """
    answer: AnswerChecks = AnswerChecks()
    """What Sayso checks in the agent's answer."""
    handoffs: tuple[Name, ...] = ()
    """The agents and people that the agent may hand its work to.

    `person` means anyone in the thread. See docs/how-to/handoffs.md#handoffs.
    """
    fallback: Annotated[Fallback, short_for(Fallback, "workflow")] | None = None
    """The workflow that takes over when the policy, a budget or a loop stops the agent.

    See docs/how-to/handoffs.md#fallback.
    """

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
