"""Spawning agents, and running their tasks."""

from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, model_validator

from aqe.models import Fraction, Name, Request, Result

Names = Annotated[list[Name], Field(max_length=100)]


class LearningOptions(Request):
    learning_rate: float = Field(default=0.1, gt=0, le=1)
    discount_factor: Fraction = 0.95
    exploration_rate: Fraction = 0.3


class Spec(Request):
    type: Name = Field(description="Such as test-generator; fleet_status lists all.")
    name: Name | None = None
    capabilities: Names = Field(default_factory=list)
    enable_learning: bool = True
    learning_config: LearningOptions | None = None


class SpawnRequest(Request):
    spec: Spec


class Learned(Result):
    tasks: int
    total_experiences: int
    exploration_rate: float
    patterns: list[str]
    failure_patterns: list[str]


class Lesson(Result):
    id: str
    title: str
    content: str


class Spawned(Result):
    agent_id: str
    type: str
    name: str
    learned: Learned
    usage: str
    instructions: str | None = None
    memories: list[Lesson]


class TerminateRequest(Request):
    agent_id: Name


class Terminated(Result):
    agent_id: str
    type: str
    tasks: int


class FleetRequest(Request):
    type: Name | None = None


class LiveAgent(Result):
    agent_id: str
    type: str
    name: str
    capabilities: list[str]
    learning: bool
    tasks: int
    last_task_at: int | None


class TypeSummary(Result):
    type: str
    description: str
    usage: str


class PastTask(Result):
    id: str
    agent_id: str
    task: str
    result: str
    reward: float
    created_at: int


class Fleet(Result):
    agents: list[LiveAgent]
    agents_left_out: int
    recent_tasks: list[PastTask]
    types: list[TypeSummary]
    input_schema: dict[str, Any] | None = None


class TaskRequest(Request):
    type: Name | None = None
    agent_id: Name | None = None
    input: dict[str, Any] = Field(default_factory=dict, description="See fleet_status with this type.")

    @model_validator(mode="after")
    def _names_an_agent(self) -> Self:
        if not (self.type or self.agent_id):
            raise ValueError("type or agentId is required")
        return self


class TaskResult(Result):
    """The fields of the agent type's own result follow these."""

    model_config = ConfigDict(extra="allow")

    type: str
