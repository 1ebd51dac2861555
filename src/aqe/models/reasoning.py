"""The closed loop: a task's trajectory, its verdict, and what was learned from it."""

from typing import Annotated, Literal

from pydantic import Field

from aqe.models import Name, Request, Result
from aqe.models.memory import Content, Description, Query, RecalledMemory, Title


class Step(Request):
    action: str = Field(description="The command run or the change made")
    result: str = Field(default="", description="Its output")


class Trajectory(Request):
    steps: Annotated[list[Step], Field(max_length=1000)]


class Lesson(Request):
    content: Content
    title: Title | None = None
    description: Description | None = None


class JudgeRequest(Request):
    query: Query = Field(description="The task")
    trajectory: Trajectory
    success: bool | None = Field(default=None, description="Whether the task was achieved, if known")


class DistillRequest(JudgeRequest):
    lessons: Annotated[list[Lesson | Content], Field(max_length=20)] = Field(
        default=[], description="The symptom, what did not work, and what did"
    )
    domain: Name | None = None
    agent_id: Name | None = None


class RecordRequest(DistillRequest):
    used_memories: Annotated[list[Name], Field(max_length=100)] = Field(
        default=[], description="Ids of the memories followed"
    )


class Verdict(Result):
    label: Literal["Success", "Failure"]
    confidence: float
    reasons: list[str]


class NewLesson(Result):
    id: str
    title: str
    description: str | None
    content: str
    confidence: float


class DistillResult(Result):
    verdict: Verdict
    new_memories: list[NewLesson]
    notice: str | None = None


class RecordResult(DistillResult):
    consolidated: bool


class TaskResult(RecordResult):
    used_memories: list[RecalledMemory]
    trajectory: Trajectory


class ConsolidateRequest(Request):
    dry_run: bool = False


class ConsolidateResult(Result):
    items_processed: int
    duplicates_found: int
    contradictions_found: int
    items_pruned: int
    duration_ms: int
    notice: str | None = None


class StatusRequest(Request):
    pass


class BankStatus(Result):
    memories: dict[str, int]
    superseded: int
    mean_confidence: float | None
    links: dict[str, int]
    trajectories: dict[str, int]
    waiting_for_vectors: int
    embedding_model: str
    judge: str
    consolidated_at: int | None
    notice: str | None = None
