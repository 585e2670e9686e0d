"""What the routes answer with, beside the reports. The OpenAPI description is made from these too."""

from typing import Literal

from pydantic import BaseModel, Field

from weaver.operations.checkup import Checkup
from weaver.operations.runs import RunSummary


class Accepted(BaseModel):
    workflow_id: str
    status_url: str = Field(description="The Location address. It needs no key, so keep it as you would one.")


class Progress(BaseModel):
    workflow_id: str
    status: str
    counts: dict[str, int] = Field(default={}, description="The number of nodes with each status.")
    rows: dict[str, int] = Field(
        default={}, description="Rows read, inserted, updated, deleted and rejected so far."
    )


class Examination(BaseModel):
    id: str
    status: Literal["waiting", "running", "succeeded", "failed"]
    checks: list[Checkup] = []


class RunList(BaseModel):
    runs: list[RunSummary]


class Fault(BaseModel):
    message: str
    field: str | None = Field(default=None, description="The field of the request that is at fault.")


class Refusal(BaseModel):
    status: str = "failed"
    error: Fault
