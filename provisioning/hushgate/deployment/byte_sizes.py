"""A size as a deployment file gives it."""

import re
from typing import Annotated

from pydantic import BeforeValidator, ByteSize, Field


def _whole(size: object) -> object:
    """Pydantic stops reading at the first comma, and so takes "1,5 GiB" for one byte."""
    if not re.fullmatch(r"\s*\d*\.?\d+\s*[A-Za-z]*\s*", str(size)):
        raise ValueError('write one number and its unit, such as "1.5 GiB" or "1500 MB"')
    return size


Size = Annotated[ByteSize, Field(gt=0, lt=1 << 63), BeforeValidator(_whole)]
SizeOrZero = Annotated[ByteSize, Field(ge=0, lt=1 << 63), BeforeValidator(_whole)]
