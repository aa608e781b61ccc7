"""What a collator gives: the keyword arguments of a `transformers` model."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np


class Constant(int):
    """An argument that stays a Python number, yet lets itself be moved, as in `{k: v.to(device) for k, v in ...}`.

    As a tensor it would make every layer wait for the GPU, and `DataParallel` could not divide it.
    """

    def to(self, *_: Any, **__: Any) -> Self:
        return self

    cpu = cuda = pin_memory = tolist = to


class Batch(dict[str, Any]):
    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        import torch

        return cls({name: torch.from_numpy(array) if array.ndim else Constant(array) for name, array in arrays.items()})

    def to(self, *args: Any, **options: Any) -> Self:
        """Move every tensor with `Tensor.to`. Like a tokenizer's output, the batch changes in place."""
        self.update({name: value.to(*args, **options) for name, value in self.items() if hasattr(value, "to")})
        return self
