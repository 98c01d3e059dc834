"""What every table of a profile is built from."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,63}\Z")]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Seconds = Annotated[float, Field(gt=0, le=86400)]
Count = Annotated[int, Field(ge=1)]


class Table(BaseModel):
    # Python's regular expressions are loaded anyway, and pydantic's own take more memory.
    # Before pydantic 2.14, `to_json` fails on a model with `defer_build`, so never pass it one.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, regex_engine="python-re")
