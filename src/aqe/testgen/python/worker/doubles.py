"""Fast stand-ins for `unittest.mock` and `pytest.approx` during the search.

`create_autospec` takes milliseconds, a hundred times a typical case. Written tests use the real things, and the
verifying run drops a test on which the two would differ.
"""

import inspect
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

# The paths of the results and attributes that a case has read without their having been set.
improvised: list[str] = []


class Call(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Double:
    """Behaves as a `MagicMock`, within the attributes of its spec if it has one."""

    def __init__(self, spec: Any = None, *, instance: bool = True, awaited: bool = False, **given: Any) -> None:
        state = {"side_effect": None, "call_args_list": [], **given}
        vars(self).update(state, _spec=spec, _instance=instance, _awaited=awaited, _path="")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._spec if isinstance(self._spec, type) and self._instance else Double

    def __getattr__(self, name: str) -> Any:
        spec = self._spec
        if name == "return_value":
            child = Double(spec) if isinstance(spec, type) and not self._instance else Double(awaited=self._awaited)
        elif name.startswith("__") or (isinstance(spec, list) and name not in spec):
            raise AttributeError(name)
        elif isinstance(spec, type):
            child = Double(awaited=inspect.iscoroutinefunction(getattr(spec, name)))
        else:
            child = Double(awaited=self._awaited)
        vars(self)[name], child._path = child, f"{self._path}{name}."
        improvised.append(self._path + name)
        return child

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[name] = value
        if type(value) is Double:
            vars(value)["_path"] = f"{self._path}{name}."

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        self.call_args_list.append(Call(args, kwargs))
        return self._answer_later() if self._awaited else self._answer()

    async def _answer_later(self) -> Any:
        return self._answer()

    def _answer(self) -> Any:
        effect = self.side_effect
        if effect is None:
            return self.return_value
        if isinstance(effect, list):
            if not effect:
                raise StopIteration
            effect = effect.pop(0)
            if not isinstance(effect, BaseException):
                return effect
        raise effect

    @property
    def call_count(self) -> int:
        return len(self.call_args_list)

    @property
    def call_args(self) -> Call:
        return self.call_args_list[-1]  # type: ignore[no-any-return]

    def assert_not_called(self) -> None:
        assert not self.call_args_list

    def assert_called_once_with(self, /, *args: Any, **kwargs: Any) -> None:
        assert self.call_args_list == [(args, kwargs)]

    def __repr__(self) -> str:
        return "<Double>"

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return 0

    def __iter__(self) -> Iterator[Any]:
        return iter(())


class _Protocol:
    """A special method that is itself a double, so that `double.__enter__.return_value` can be set."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, double: Double | None, _: type) -> Any:
        if double is None:
            return self
        given = {"return_value": False} if self._name.endswith("exit__") else {}
        if self._name not in vars(double):
            setattr(double, self._name, Double(None, awaited=self._name.startswith("__a"), **given))
        return vars(double)[self._name]


for _name in ("__enter__", "__exit__", "__aenter__", "__aexit__", "__getitem__", "__setitem__"):
    setattr(Double, _name, _Protocol(_name))


class Approx:
    def __init__(self, value: float, nan_ok: bool = False) -> None:
        self._value = value

    def __eq__(self, other: Any) -> bool:
        if not isinstance(other, int | float):
            return False
        both_nan = math.isnan(self._value) and math.isnan(other)
        return both_nan or abs(other - self._value) <= max(1e-6 * abs(self._value), 1e-12)


class _Anything:
    def __eq__(self, other: object) -> bool:
        return True


STAND_INS: dict[str, Any] = {
    "pytest:approx": Approx,
    "unittest.mock:ANY": _Anything(),
    "unittest.mock:call": lambda *args, **kwargs: Call(args, kwargs),
    "unittest.mock:MagicMock": Double,
    "unittest.mock:AsyncMock": lambda **given: Double(awaited=True, **given),
    "unittest.mock:create_autospec": lambda spec, instance=False: Double(
        spec, instance=instance, awaited=inspect.iscoroutinefunction(spec)
    ),
}
