"""Annotations in jaxtyping's notation: `Float32[np.ndarray, "n 3"]` is an array of that type and shape.

They are only read, never checked, and importing jaxtyping itself would slow every command.
"""

from typing import Annotated as Bool
from typing import Annotated as Float
from typing import Annotated as Float32
from typing import Annotated as Float64
from typing import Annotated as Int64
from typing import Annotated as Integer
from typing import Annotated as UInt8
from typing import Annotated as UInt32

__all__ = ["Bool", "Float", "Float32", "Float64", "Int64", "Integer", "UInt8", "UInt32"]
