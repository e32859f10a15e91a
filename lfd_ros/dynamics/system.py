"""A model written once in SymPy, and compiled with its derivatives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from numpy.typing import ArrayLike

from lfd_ros.arrays import Array, check_array
from lfd_ros.compiled.cache import instantiate_template
from lfd_ros.errors import LfdError

# Kernels keep their scratch matrices on the stack.
MAX_VARIABLES = 64
NO_JACOBIANS = np.zeros((0, 0, 0))


def _symbols(prefix: str, count: int) -> list[Any]:
    return [sympy.Symbol(f"{prefix}{index}", real=True) for index in range(count)]


class System:
    """dx/dt = f(x, u), stepped by classical Runge-Kutta with the input held.

    `parameters` take their values when the system is used, and `node_parameters` one value a step, so changing either
    compiles nothing. `difference(state, reference)` lists the errors that a cost weighs; by default, state − reference.
    """

    def __init__(
        self,
        states: Sequence[Any],
        inputs: Sequence[Any],
        derivative: Sequence[Any],
        parameters: Sequence[Any] = (),
        node_parameters: Sequence[Any] = (),
        difference: Callable[[Any, Any], Sequence[Any]] | None = None,
    ) -> None:
        given = [*states, *inputs, *node_parameters, *parameters]
        if len(set(given)) < len(given) or not all(isinstance(symbol, sympy.Symbol) for symbol in given):
            raise LfdError(f"states, inputs and parameters must be distinct SymPy symbols, not {given}")
        if not (len(states) and len(inputs) and len(states) + len(inputs) <= MAX_VARIABLES):
            raise LfdError(
                f"a system needs a state and an input, and at most {MAX_VARIABLES} of both together, "
                f"not {len(states)} states and {len(inputs)} inputs"
            )
        if len(derivative) != len(states):
            raise LfdError(f"the derivative has {len(derivative)} entries for {len(states)} states")

        # Our own symbols are real, so that such functions as Abs have plain derivatives.
        self.states, self.inputs = _symbols("x", len(states)), _symbols("u", len(inputs))
        self.node_parameters, self.parameters = _symbols("n", len(node_parameters)), _symbols("p", len(parameters))
        self.targets = _symbols("r", len(states))
        ours = [*self.states, *self.inputs, *self.node_parameters, *self.parameters]
        self.derivative = substitute("derivative", derivative, dict(zip(given, ours, strict=True)))
        self.variables = dict(zip([*states, *inputs], ours, strict=False))
        """Our symbol for each state and input that was given."""
        errors = (
            difference(self.states, self.targets)
            if difference
            else [state - target for state, target in zip(self.states, self.targets, strict=True)]
        )
        self.errors = substitute("difference", errors, {symbol: symbol for symbol in self.states + self.targets})

    @cached_property
    def key(self) -> str:
        """The whole definition as text, which names the compiled code."""
        symbols = (self.states, self.inputs, self.node_parameters, self.parameters)
        return str(sympy.srepr((*symbols, self.derivative, self.errors), order="none"))

    @cached_property
    def integrate(self) -> Any:
        """This system's kernel of `lfd_ros.dynamics.runge_kutta`, for other kernels to call."""
        return instantiate_template("lfd_ros.dynamics.runge_kutta", self.key, self).integrate

    @cached_property
    def with_free_steps(self) -> System:
        """This system with the step's length as a last input, to be stepped with a `dt` of 1."""
        length = sympy.Dummy()
        return System(
            self.states,
            [*self.inputs, length],
            [length * entry for entry in self.derivative],
            self.parameters,
            self.node_parameters,
            lambda *_: self.errors,
        )

    def step(
        self, states: ArrayLike, inputs: ArrayLike, dt: ArrayLike, parameters: ArrayLike = (), nodes: Any = None
    ) -> Array:
        """The successor of each row of `states`, (N, n), under that row of `inputs`, (N, m), after `dt` seconds."""
        return self._integrate(states, inputs, dt, parameters, nodes, differentiate=False)[0]

    def linearise(
        self, states: ArrayLike, inputs: ArrayLike, dt: ArrayLike, parameters: ArrayLike = (), nodes: Any = None
    ) -> tuple[Array, Array, Array]:
        """As `step`, with the derivatives of each successor by its state, (N, n, n), and its input, (N, n, m)."""
        successors, jacobians = self._integrate(states, inputs, dt, parameters, nodes, differentiate=True)
        return successors, jacobians[:, :, : len(self.states)], jacobians[:, :, len(self.states) :]

    def roll_out(
        self, starts: ArrayLike, inputs: ArrayLike, dt: ArrayLike, parameters: ArrayLike = (), nodes: Any = None
    ) -> Array:
        """Step B states, (B, n), through `inputs`, (T, B, m), to give (T + 1, B, n). A run that diverges gives NaN."""
        starts = check_array("starts", starts, None, len(self.states))
        inputs = check_array("inputs", inputs, None, len(starts), len(self.inputs))
        durations, parameters, nodes = self.data(inputs.shape[:2], dt, parameters, nodes)
        states = np.empty((len(inputs) + 1, *starts.shape))
        states[0] = starts
        for k in range(len(inputs)):
            self.integrate(states[k], inputs[k], durations[k], parameters, nodes[k], states[k + 1], NO_JACOBIANS, 0)
        return states

    def data(
        self, shape: tuple[int, ...], dt: ArrayLike, parameters: ArrayLike, nodes: Any
    ) -> tuple[Array, Array, Array]:
        """Checked durations, parameters and node parameters (zero if None) for steps laid out as `shape`."""
        durations = check_array("dt", np.full(shape, dt) if np.ndim(dt) == 0 else dt, *shape)
        if (durations <= 0).any():
            raise LfdError(f"dt must be positive, not {durations.min():g}")
        shape = (*shape, len(self.node_parameters))
        nodes = np.zeros(shape) if nodes is None else check_array("node parameters", nodes, *shape)
        return durations, check_array("parameters", parameters, len(self.parameters)), nodes

    def _integrate(
        self,
        states: ArrayLike,
        inputs: ArrayLike,
        dt: ArrayLike,
        parameters: ArrayLike,
        nodes: Any,
        differentiate: bool,
    ) -> tuple[Array, Array]:
        n, m = len(self.states), len(self.inputs)
        states = check_array("states", states, None, n)
        inputs = check_array("inputs", inputs, len(states), m)
        successors = np.empty_like(states)
        jacobians = np.zeros((len(states), n, n + m)) if differentiate else NO_JACOBIANS
        data = self.data((len(states),), dt, parameters, nodes)
        self.integrate(states, inputs, *data, successors, jacobians, n * differentiate)
        return successors, jacobians


def substitute(name: str, entries: Sequence[Any], symbols: dict[Any, Any]) -> list[Any]:
    """The entries with each symbol replaced. `symbols` must hold all that they use."""
    expressions = [sympy.sympify(entry, strict=True) for entry in entries]
    if unknown := set().union(*(entry.free_symbols for entry in expressions)) - set(symbols):
        raise LfdError(f"the {name} uses {', '.join(sorted(map(str, unknown)))}, which it was not given as a symbol")
    return [entry.xreplace(symbols) for entry in expressions]
