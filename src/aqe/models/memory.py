"""Storing, finding and listing memories."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from aqe.models import Fraction, Name, Request, Result

MAX_MEMORY = 50_000
"""The most characters in the text of one memory."""

Content = Annotated[str, Field(min_length=1, max_length=MAX_MEMORY, pattern=r"\S")]
Title = Annotated[str, Field(max_length=500)]
Description = Annotated[str, Field(max_length=5000)]
Query = Annotated[str, Field(min_length=1, max_length=MAX_MEMORY, pattern=r"\S")]
MemoryType = Literal["pattern", "reasoning_memory", "skill", "strategy", "failure_pattern"]


class StoreRequest(Request):
    pattern: Content = Field(description="The knowledge, as text that stands alone")
    title: Title | None = None
    description: Description | None = None
    domain: Name | None = Field(default=None, description="Hierarchical, e.g. debugging/backend")
    framework: Name | None = None
    agent_id: Name | None = None
    confidence: Fraction | None = Field(default=None, description="Default 0.7")
    metadata: dict[str, Any] | None = None
    ttl: Annotated[float, Field(gt=0, le=10**10)] | None = Field(
        default=None, description="Seconds; default never expires"
    )


class StoreResult(Result):
    id: str
    created: bool
    supersedes: list[str] = Field(default_factory=list)
    notice: str | None = None


class ForgetRequest(Request):
    ids: Annotated[list[Name], Field(min_length=1, max_length=1000)]


class ForgetResult(Result):
    forgotten: list[str]
    not_found: list[str]


class RetrieveRequest(Request):
    query: Query = Field(description="The task, question or error text")
    k: Annotated[int, Field(ge=1, le=100)] | None = Field(default=None, description="Default 3")
    domain: Name | None = None
    agent: Name | None = None
    min_confidence: Fraction | None = None


class ScoreParts(Result):
    similarity: float
    recency: float
    reliability: float


class RecalledMemory(Result):
    id: str
    title: str
    description: str | None
    content: str
    domain: str | None
    score: float
    components: ScoreParts
    superseded_by: str | None = None

    @property
    def confidence(self) -> float:
        return self.components.reliability


class RetrieveResult(Result):
    memories: list[RecalledMemory]
    notice: str | None = None


class ListRequest(Request):
    type: MemoryType | None = None
    domain: Name | None = None
    framework: Name | None = None
    agent: Name | None = None
    sort: Literal["recent", "confidence", "usage"] = "recent"
    limit: Annotated[int, Field(ge=1, le=10_000)] = 20
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0


class Pattern(Result):
    id: str
    type: str
    heading: str
    title: str | None
    description: str | None
    pattern: str
    domain: str | None
    framework: str | None
    agent_id: str | None
    confidence: float
    usage_count: int
    success_rate: float | None
    metadata: dict[str, Any] | None
    origin: str | None
    superseded_by: str | None
    created_at: int
    updated_at: int
    expires_at: int | None


class ListResult(Result):
    patterns: list[Pattern]
    total: int


class ShowRequest(Request):
    id: Name


class LinkedPattern(Result):
    id: str
    heading: str
    relation: str
    weight: float


class ShowResult(Result):
    pattern: Pattern
    links: list[LinkedPattern]


class PatternRow(StoreRequest):
    """A line of the file that `patterns import` reads and `patterns export` writes."""

    id: Name | Annotated[int, Field(strict=True)] | None = None
    created_at: datetime | None = None
    type: Literal["pattern", "reasoning_memory", "skill"] = "pattern"
    usage_count: Annotated[int, Field(ge=0, le=10**9)] = 0
    success_rate: Fraction | None = None
    superseded_by: Name | None = None


class FileRequest(Request):
    file: Annotated[str, Field(min_length=1)]


class ImportResult(Result):
    imported: int
    already_present: int
    notice: str | None = None


class ExportResult(Result):
    exported: int
    file: str
