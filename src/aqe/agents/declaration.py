"""What an agent type declares, and what its work hands back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic

from aqe.learning.qlearning import Step
from aqe.models import RequestT, ResultT

if TYPE_CHECKING:
    from aqe.agents.lifecycle import Task


@dataclass(frozen=True)
class Outcome(Generic[ResultT]):
    """A finished task: the caller's result, and the measurements that the agent learns from.

    `success` says whether the agent did its job, not whether the user's code is good. `reward` replaces the
    standard one, made from success, time, `coverage` and `errors`. `steps` are experiences with rewards of their own;
    a choice made with `Task.choose` needs none, and gets the task's reward. `patterns` maps the id of each stored
    pattern that was used to whether it helped, and `reused` says in a few words each what else was.
    """

    result: ResultT
    success: bool
    summary: str
    reflection: str = ""
    critique: str = ""
    coverage: float | None = None
    errors: int = 0
    reward: float | None = None
    steps: Sequence[Step] = ()
    patterns: Mapping[str, bool] = field(default_factory=dict)
    reused: Sequence[str] = ()
    framework: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class AgentType(Generic[RequestT, ResultT]):
    """`describe` puts a task into words, by which similar episodes are found. `tool` names its own tool, if any."""

    name: str
    description: str
    input: type[RequestT]
    describe: Callable[[RequestT], str]
    work: Callable[["Task", RequestT], Outcome[ResultT]]
    strategies: tuple[str, ...] = ()
    capabilities: tuple[str, ...] = ()
    tool: str | None = None
