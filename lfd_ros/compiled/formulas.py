"""Let kernels evaluate SymPy expressions.

They go straight to LLVM: as Python source, the thousand terms of a Jacobian take Numba ten seconds to type.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import sympy
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from lfd_ros.compiled.numba_internals import call_native, data_pointer
from lfd_ros.errors import LfdError

Assignments = list[tuple[Any, Any]]

Entry = sympy.Function("Entry")
FLAGS = ("contract", "nsz", "arcp")
DOUBLE = ir.DoubleType()
INTRINSICS = {sympy.Abs: "fabs", sympy.Max: "maxnum", sympy.Min: "minnum"}
C_FUNCTIONS = ("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "exp", "log", "erf")


class ArrayArgument:
    """Stands for an array that a formula is called with. `argument[i]` can be read, and assigned to."""

    def __init__(self, position: int) -> None:
        self.position = position

    def __getitem__(self, index: int) -> Any:
        return Entry(self.position, index)

    def read_into(self, symbols: Sequence[Any]) -> Assignments:
        return [(symbol, self[index]) for index, symbol in enumerate(symbols)]


def with_shared_terms(assignments: Assignments) -> Assignments:
    """The same independent assignments, with the terms that they share computed once."""
    shared, values = sympy.cse([value for _, value in assignments], sympy.numbered_symbols("term"), order="none")
    return [*shared, *((target, value) for (target, _), value in zip(assignments, values, strict=True))]


def formula(write: Callable[..., Assignments], lanes: int = 1) -> Any:
    """A function for kernels, of a tuple of contiguous arrays, that carries out `write(*arrays)` in order.

    Each index counts `lanes` doubles, which are worked on at once. `write` is called only if a kernel is compiled.
    """

    @intrinsic
    def carry_out(_: Any, arrays: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
            given = [(kind, builder.extract_value(values[0], index)) for index, kind in enumerate(arrays)]
            emitter = _Emitter(builder, [data_pointer(context, builder, *each) for each in given], lanes)
            for target, value in write(*map(ArrayArgument, range(len(arrays)))):
                emitter.assign(target, sympy.sympify(value))

        return types.void(arrays), emit

    return carry_out


class _Emitter:
    def __init__(self, builder: Any, arrays: list[Any], lanes: int) -> None:
        self.builder = builder
        self.arrays = arrays
        self.lanes = lanes
        self.type = ir.VectorType(DOUBLE, lanes)
        self.symbols: dict[Any, Any] = {}

    def assign(self, target: Any, expression: Any) -> None:
        if target.is_Symbol:
            self.symbols[target] = self.value(expression)
        else:
            self.builder.store(self.value(expression), self.address(target), align=8)

    def address(self, entry: Any) -> Any:
        position, index = map(int, entry.args)
        rows = self.builder.bitcast(self.arrays[position], self.type.as_pointer())
        return self.builder.gep(rows, [ir.IntType(64)(index)], inbounds=True)

    def value(self, expression: Any) -> Any:
        builder, kind, arguments = self.builder, expression.func, expression.args
        if expression.is_Symbol:
            return self.symbols[expression]
        if kind == Entry:
            return builder.load(self.address(expression), align=8)
        if expression.is_Atom:
            return self.type([float(expression)] * self.lanes)
        if kind in (sympy.Add, sympy.Mul):
            operation = builder.fadd if kind == sympy.Add else builder.fmul
            # Starting a sum with its plain terms lets every product fuse with an addition.
            terms = map(self.value, sorted(arguments, key=lambda term: bool(term.is_Mul)))
            return reduce(lambda a, b: operation(a, b, flags=FLAGS), terms)
        if kind == sympy.Pow:
            return self.power(*arguments)
        if kind in INTRINSICS:
            return self.intrinsic(INTRINSICS[kind], *map(self.value, arguments))
        if kind.__name__ in C_FUNCTIONS:
            return self.each_lane(kind.__name__, *map(self.value, arguments))
        if expression.is_Relational:
            return builder.fcmp_ordered(expression.rel_op, *map(self.value, arguments))
        if kind in (sympy.And, sympy.Or):
            return reduce(builder.and_ if kind == sympy.And else builder.or_, map(self.value, arguments))
        if kind == sympy.Piecewise:
            chosen = self.value(sympy.nan)
            for piece, condition in reversed(arguments):
                value = self.value(piece)
                chosen = value if condition == sympy.true else builder.select(self.value(condition), value, chosen)
            return chosen
        if kind in (sympy.sign, sympy.Heaviside):
            x = sympy.Dummy(real=True)
            self.symbols[x] = self.value(arguments[0])
            return self.value(kind(x, *arguments[1:]).rewrite(sympy.Piecewise))
        raise LfdError(f"the model, or its derivative, uses {kind.__name__}, which cannot be compiled")

    def power(self, base: Any, exponent: Any) -> Any:
        if not (exponent.is_Number and float(2 * exponent).is_integer() and 0 < abs(exponent) <= 8):
            return self.each_lane("pow", self.value(base), self.value(exponent))
        whole, half = divmod(abs(int(2 * exponent)), 2)
        value = self.value(base)
        factors = [value] * whole + ([self.intrinsic("sqrt", value)] if half else [])
        product = reduce(lambda a, b: self.builder.fmul(a, b, flags=FLAGS), factors)
        return product if exponent > 0 else self.builder.fdiv(self.value(sympy.S.One), product)

    def intrinsic(self, name: str, *values: Any) -> Any:
        if len(values) > 2:
            return self.intrinsic(name, values[0], self.intrinsic(name, *values[1:]))
        return call_native(self.builder, f"llvm.{name}.v{self.lanes}f64", self.type, values)

    def each_lane(self, name: str, *values: Any) -> Any:
        result = self.type(None)
        for lane in map(ir.IntType(32), range(self.lanes)):
            numbers = [self.builder.extract_element(value, lane) for value in values]
            result = self.builder.insert_element(result, call_native(self.builder, name, DOUBLE, numbers), lane)
        return result
