"""The format that `torch.save` wrote before torch 1.6. torch itself reads it only by running the code that it names.

A file is five pickles: a magic number, a version, system facts, the object, and the keys of its storages. Each storage
follows, as its length in eight bytes and its elements.
"""

import io
import pickle
import pickletools
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch import Tensor

_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {
    "Double": torch.float64,
    "Float": torch.float32,
    "Half": torch.float16,
    "BFloat16": torch.bfloat16,
    "Long": torch.int64,
    "Int": torch.int32,
    "Short": torch.int16,
    "Char": torch.int8,
    "Byte": torch.uint8,
    "Bool": torch.bool,
    "ComplexFloat": torch.complex64,
    "ComplexDouble": torch.complex128,
}
_DTYPES = {f"{module}.{kind}Storage": dtype for module in ("torch", "torch.cuda") for kind, dtype in _STORAGES.items()}


class _Reader:
    """No name in the file is imported."""

    def __init__(self, file: BinaryIO, length: int, stand_in: Callable[[str], type]) -> None:
        self.file, self.room, self.stand_in = file, length, stand_in
        self.storages: dict[str, Tensor] = {}

    def find(self, name: str) -> Any:
        match name:
            case "collections.OrderedDict":
                return OrderedDict
            case "torch._utils._rebuild_tensor" | "torch._utils._rebuild_tensor_v2":
                return lambda storage, offset, size, stride, *_: Tensor.as_strided(storage, size, stride, offset)
            case (
                "torch._utils._rebuild_parameter"
                | "torch._utils._rebuild_parameter_with_state"
                | "torch.nn.parameter.Parameter"
            ):
                return lambda tensor, *_: tensor
            case "torch._tensor._rebuild_from_type_v2":
                return lambda rebuild, _kind, arguments, _attributes: rebuild(*arguments)
        return _DTYPES.get(name) or self.stand_in(name)

    def persistent(self, reference: Any) -> Any:
        """A module's class, or a storage, which is empty until the pickles are read."""
        if reference[0] == "module":
            return reference[1]
        _, dtype, key, _, count, view = reference
        if key not in self.storages:
            self.room -= count * dtype.itemsize
            if self.room < 0:
                raise pickle.UnpicklingError("its tensors are larger than the file")
            self.storages[key] = torch.empty(count, dtype=dtype)
        if view:
            raise pickle.UnpicklingError("it holds a view of a storage")
        return self.storages[key]

    def next(self) -> Any:
        reader = self

        class Unpickler(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                return reader.find(f"{module}.{name}")

            def persistent_load(self, reference: Any) -> Any:
                return reader.persistent(reference)

        return Unpickler(io.BytesIO(self._checked_pickle()), encoding="latin1").load()

    def _checked_pickle(self) -> bytes:
        """The unpickler takes memory for any index that it is given, so one damaged byte could cost gigabytes."""
        start = self.file.tell()
        for count, (opcode, index, _) in enumerate(pickletools.genops(self.file)):
            if opcode.name.endswith("PUT") and isinstance(index, int) and index > count:
                raise pickle.UnpicklingError("it numbers more objects than it has")
        length = self.file.tell() - start
        self.file.seek(start)
        return self.file.read(length)

    def fill(self, keys: list[str]) -> None:
        if sorted(keys) != sorted(self.storages):
            raise pickle.UnpicklingError("it lists other storages than it uses")
        for storage in map(self.storages.__getitem__, keys):
            count = int.from_bytes(self.file.read(8), "little")
            read = self.file.readinto(storage.view(torch.uint8).numpy())  # type: ignore[attr-defined]
            if (count, read) != (len(storage), storage.nbytes):
                raise EOFError


def read_unzipped(path: Path, stand_in: Callable[[str], type]) -> Any:
    """`stand_in` gives a harmless class for each name that rebuilds no tensor."""
    with path.open("rb") as file:
        reader = _Reader(file, path.stat().st_size, stand_in)
        try:
            if reader.next() != _MAGIC:
                raise pickle.UnpicklingError("torch did not write it")
            _version, _system, content, keys = (reader.next() for _ in range(4))
            reader.fill(keys)
        except (AttributeError, IndexError, MemoryError, OverflowError, TypeError) as error:
            raise pickle.UnpicklingError(error) from None
    return content
