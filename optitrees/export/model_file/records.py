"""The fields of a model file, and their types."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Count = Annotated[int, Field(ge=0, lt=2**53)]
Weight = Annotated[float, Field(ge=0)]
Level = bool | int | float | str


class Record(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, extra="forbid")


class ColumnRecord(Record):
    name: str
    kind: Literal["numeric", "categorical", "unused"]
    levels: list[Level] = []


class ThresholdRecord(Record):
    kind: Literal["threshold"]
    feature: Count
    threshold: float
    missing_left: bool


class SubsetRecord(Record):
    kind: Literal["subset"]
    feature: Count
    levels: list[Count]
    missing_left: bool


class MissingRecord(Record):
    kind: Literal["missing"]
    feature: Count


class PlaneRecord(Record):
    kind: Literal["hyperplane"]
    features: Annotated[list[Count], Field(min_length=1)]
    coefficients: list[float | list[float]]
    threshold: float
    missing_left: bool


SplitRecord = Annotated[
    ThresholdRecord | SubsetRecord | MissingRecord | PlaneRecord, Field(discriminator="kind")
]


class NodeRecord(Record):
    split: SplitRecord | None = None
    left: Count | None = None
    right: Count | None = None
    label: Count
    counts: list[Count]
    weights: list[Weight]
    n_missing: Count = 0


class TreeRecord(Record):
    nodes: Annotated[list[NodeRecord], Field(min_length=1)]


class Document(TreeRecord):
    format: str
    format_version: Annotated[int, Field(ge=1)]
    estimator: str
    parameters: dict[str, Any]
    named_columns: bool
    columns: Annotated[list[ColumnRecord], Field(min_length=1)]
    classes: Annotated[list[Any], Field(min_length=1)]
    classes_dtype: str
    attributes: dict[str, Any]
