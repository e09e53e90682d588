"""The parts of an instruction: strings and lists whose changes edit it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, SupportsIndex, TypeVar

if TYPE_CHECKING:
    from typing import Self

    from ._native import Instruction

Item = TypeVar("Item", bound=str)


class Register(str):
    """The name of a single register, such as 'R2', 'UP0', 'v17' or 'vcc_lo'."""

    __slots__ = ()

    @property
    def file(self) -> str:
        """Such as 'R', 'UP' or 'v'. For a register with no number, its whole name."""
        return "m0" if self == "m0" else self.rstrip("0123456789")

    @property
    def number(self) -> int | None:
        """Its number within the file, if it has one."""
        digits = self[len(self.file) :]
        return int(digits) if digits else None


class VirtualRegister(str):
    """A name for inserted text, such as '%R_1'. `t[1]` is one element, and `t[2:4]` two."""

    width: int

    def __new__(cls, name: str, width: int) -> Self:
        register = super().__new__(cls, name)
        register.width = width
        return register

    def __getitem__(self, index: SupportsIndex | slice) -> str:
        elements = range(self.width)[index]
        if isinstance(elements, int):
            return f"{self}[{elements}]"
        if not elements or elements.step != 1:
            raise IndexError("a part of a register has consecutive elements")
        return f"{self}[{elements[0]}:{elements[-1]}]"


_register = functools.cache(Register)


def registers(names: Iterable[str]) -> list[Register]:
    return list(map(_register, names))


class Operand(str):
    """An operand's text when it was asked for. Its parts are those of the instruction now."""

    __slots__ = ("_index", "_instruction")
    _index: int
    _instruction: Instruction

    @property
    def kind(self) -> str:
        """'register', 'predicate', 'integer', 'float', 'memory', 'constant', 'label' or 'name'."""
        return self._instruction._operand_kind(self._index)

    @property
    def registers(self) -> list[Register]:
        """Its single registers. Set all of them, or the first of each range."""
        names = _Registers(registers(self._instruction._operand_registers(self._index)))
        names._owner = self
        return names

    @registers.setter
    def registers(self, names: Sequence[str]) -> None:
        self._instruction._set_operand_registers(
            self._index, [names] if isinstance(names, str) else list(names)
        )

    @property
    def value(self) -> Any:
        """A number, the offset in an address, or a label's name; None for other operands."""
        return self._instruction._operand_value(self._index)

    @value.setter
    def value(self, value: float | str) -> None:
        self._instruction._set_operand_value(self._index, value)

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


class _LiveList(list[Item]):
    """An attribute of its owner. A change assigns the attribute, or raises and changes nothing."""

    __slots__ = ("_owner",)
    _attribute: ClassVar[str]
    _owner: object

    def _change(self, method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        changed = list(getattr(self._owner, self._attribute))
        result = method(changed, *arguments, **keywords)
        setattr(self._owner, self._attribute, changed)
        list.__setitem__(self, slice(None), getattr(self._owner, self._attribute))
        return self if result is changed else result

    def __setitem__(self, index: SupportsIndex | slice, value: str | Iterable[str]) -> None:
        self._change(list.__setitem__, index, value)

    def __reduce__(self) -> tuple[type[list[str]], tuple[list[str]]]:
        return list, (list(self),)


for _method in (
    *(list.append, list.clear, list.extend, list.insert, list.pop, list.remove),
    *(list.reverse, list.sort, list.__delitem__, list.__iadd__, list.__imul__),
):
    setattr(_LiveList, _method.__name__, functools.partialmethod(_LiveList._change, _method))


class _Registers(_LiveList[Register]):
    __slots__ = ()
    _attribute = "registers"


class Modifiers(_LiveList[str]):
    """An instruction's modifiers. Changing the list edits the instruction."""

    __slots__ = ()
    _attribute = "modifiers"


class Operands(_LiveList[Operand]):
    """An instruction's operands. Changing the list edits the instruction."""

    __slots__ = ()
    _attribute = "operands"


def modifiers(instruction: Instruction, texts: list[str]) -> Modifiers:
    result = Modifiers(texts)
    result._owner = instruction
    return result


def operands(instruction: Instruction, texts: list[str]) -> Operands:
    result = Operands(map(Operand, texts))
    result._owner = instruction
    for index, operand in enumerate(result):
        operand._index = index
        operand._instruction = instruction
    return result
