"""Learning for the caller's own work, and reports of what was learned."""

from typing import Annotated, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WithJsonSchema, WrapValidator

from aqe.models import Fraction, Name, Request, Result
from aqe.models.fleet import Names


def _as_one_fault(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """In place of an error for each type that the value might have had."""
    try:
        return validate(value)
    except ValidationError:
        raise ValueError("a feature is true or false, a number, a short text or a list of names") from None


Feature = Annotated[bool | float | Annotated[str, Field(max_length=1000)] | Names | None, WrapValidator(_as_one_fault)]
AnObject = WithJsonSchema({"type": "object"})
AGENT_HELP = "A spawn's id, a type, or any name of your own."


class State(Request):
    task_complexity: Fraction | None = None
    required_capabilities: Names = Field(default_factory=list)
    context_features: Annotated[dict[Name, Feature], AnObject] = Field(default_factory=dict, max_length=50)
    previous_attempts: int | None = Field(default=None, ge=0)
    available_resources: Fraction | None = None
    time_constraint: float | None = Field(default=None, ge=0)

    def features(self) -> dict[str, object]:
        def fifth(fraction: float | None) -> float | None:
            return fraction and min(fraction, 0.99)  # So that 1 falls in the top fifth.

        return {
            **{f"ctx.{name}": value for name, value in self.context_features.items()},
            "complexity": fifth(self.task_complexity),
            "needs": self.required_capabilities,
            "attempts": self.previous_attempts,
            "resources": fifth(self.available_resources),
            "time": self.time_constraint,
        }


class RecommendRequest(Request):
    agent: Name = Field(description=AGENT_HELP)
    state: State
    strategies: Names = Field(default_factory=list, description="The choices; else all that were recorded.")
    explore: bool = Field(default=False, description="May pick a less tried one, to learn about it.")
    seed: int | None = None


class Alternative(Result):
    strategy: str
    expected_reward: float | None
    tries: int
    keeps_failing: bool


class Recommendation(Result):
    strategy: str | None
    confidence: float = 0.0
    expected_reward: float | None = None
    expected_improvement: float = 0.0
    exploring: bool = False
    reasoning: str
    alternatives: list[Alternative] = Field(default_factory=list)


class TaskOutcome(Request):
    success: bool
    execution_time_ms: float | None = Field(default=None, ge=0)
    coverage: Fraction | None = None
    errors: Annotated[int, Field(ge=0, le=10**9)] | Annotated[list[str], Field(max_length=1000)] = 0
    rating: Fraction | None = None


class RecordRequest(Request):
    agent: Name
    state: State
    action: Name = Field(description="The strategy that was used.")
    outcome: TaskOutcome
    next_state: Annotated[State | None, AnObject] = Field(default=None, description="Like state, if the task goes on.")


class Recorded(Result):
    reward: float
    q_value: float | None
    task_id: str | None


class FeedbackRequest(Request):
    id: Name = Field(description="A taskId, or the id of a memory, finding or link.")
    rating: Fraction
    query: Annotated[str, Field(min_length=1, max_length=20_000)] | None = Field(
        default=None, description="The question that the memory did or did not answer."
    )


class Rated(Result):
    id: str
    confidence: float | None = None
    reward: float | None = None


class StatusRequest(Request):
    agent: Name | None = None


class Interval(Result):
    value: float
    low: float
    high: float


class Discovered(Result):
    id: str
    pattern: str
    framework: str | None
    confidence: float
    usage_count: int
    success_rate: float | None


class Experiment(Result):
    agent: str
    a: str
    b: str
    verdict: Literal["a is better", "b is better", "no real difference", "not enough data"]
    summary: str
    difference: Interval | None
    samples_a: int
    samples_b: int
    states: int


class Snapshot(Result):
    tasks: int
    reward: float


class AgentSummary(Result):
    agent: str
    tasks: int
    total_experiences: int
    success_rate: float | None
    exploration_rate: float
    baseline: float | None
    improvement: Interval | None


class Status(Result):
    agent: str | None
    tasks: int
    total_experiences: int
    exploration_rate: float
    baseline: float | None
    improvement: Interval | None
    patterns: list[Discovered]
    failure_patterns: list[Discovered]
    patterns_left_out: int
    experiments: list[Experiment]
    curve: list[Snapshot]
    agents: list[AgentSummary]


class PolicyRequest(Request):
    agent: Name
    limit: int = Field(default=12, ge=1, le=1000)


class ActionValue(Result):
    action: str
    q_value: float
    expected_reward: float
    update_count: int


class StateValues(Result):
    state: str
    description: str
    actions: list[ActionValue]


class PolicyTable(Result):
    agent: str
    states: list[StateValues]
    states_left_out: int


class CompareRequest(Request):
    a: Name
    b: Name
    agent: Name | None = None


class ExportRequest(Request):
    file: str
    agent: Name | None = None


class ImportRequest(Request):
    file: str


class Transferred(Result):
    file: str
    agents: list[str]
    q_values: int
    values: int
    repeated: bool = False
