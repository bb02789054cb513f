"""Bring back the names and the meanings that NumPy has dropped."""

from __future__ import annotations

import builtins
import functools
import importlib
import sys
from typing import Any, Callable

from tfcompat._platform.libraries import Origin, origin_of
from tfcompat._platform.patching import Patches, Span, Target

patches = Patches(Span.BEHAVE_AS)
_BUILTINS = {"long": "int", "unicode": "str"}
_RENAMED = {
    **dict.fromkeys(("Inf", "Infinity", "infty", "PINF"), "inf"),
    **dict.fromkeys(("NaN", "NAN"), "nan"),
    "alltrue": "all",
    "sometrue": "any",
    "product": "prod",
    "cumproduct": "cumprod",
    "round_": "round",
    "row_stack": "vstack",
    "mat": "asmatrix",
    "trapz": "trapezoid",
    "float_": "float64",
    "complex_": "complex128",
    "bool8": "bool_",
    "int0": "intp",
    "string_": "bytes_",
    "unicode_": "str_",
    "longfloat": "longdouble",
    **dict.fromkeys(("VisibleDeprecationWarning", "ComplexWarning", "AxisError"), "exceptions"),
}


def _numpy() -> Any:
    return sys.modules["numpy"]


@patches.put("numpy:{bool,complex,float,int,long,object,str,unicode}", undoes="numpy-aliases")
def _builtin_types(target: Target) -> object:
    builtin = getattr(builtins, _BUILTINS.get(target.name, target.name))
    return vars(target.owner).get(target.name, builtin)


@patches.put(
    "numpy:{Inf,Infinity,infty,PINF,NINF,NaN,NAN,float_,complex_,bool8,int0,string_,unicode_}",
    "numpy:{longfloat,alltrue,sometrue,product,cumproduct,round_,row_stack,mat,trapz,in1d}",
    "numpy:{asfarray,asscalar,cast,sctypes,math,VisibleDeprecationWarning,ComplexWarning,AxisError}",
    undoes="numpy-names",
)
def _renamed(target: Target) -> object:
    np, name = target
    if name in vars(np):
        return vars(np)[name]
    if name in _RENAMED:
        today = getattr(np, _RENAMED[name])
        return getattr(today, name) if _RENAMED[name] == "exceptions" else today
    return {
        "NINF": -np.inf,
        "math": importlib.import_module("math"),
        "in1d": lambda values, *args, **kwargs: np.isin(values, *args, **kwargs).ravel(),
        "asfarray": lambda values, dtype=float: np.asarray(
            values, dtype if np.issubdtype(dtype, np.inexact) else float
        ),
        "asscalar": lambda values: values.item(),
        "cast": _Casts(),
        "sctypes": {
            "int": [np.int8, np.int16, np.int32, np.int64],
            "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
            "float": [np.float16, np.float32, np.float64, np.longdouble],
            "complex": [np.complex64, np.complex128, np.clongdouble],
            "others": [bool, object, bytes, str, np.void],
        },
    }[name]


@patches.put("numpy.lib:{pad,median,unique,percentile,tile,kron,split,diff}", undoes="numpy-names")
def _functions_of_lib(target: Target) -> object:
    return getattr(_numpy(), target.name)


class _Casts:
    def __getitem__(self, dtype: object) -> Callable[[object], Any]:
        return lambda values: _numpy().asarray(values).astype(dtype)


@patches.wrap("numpy:fromstring", undoes="numpy-names")
def _read_binary_strings(
    read: Callable[..., Any], string: Any, dtype: object = float, count: int = -1, sep: str = ""
) -> Any:
    if sep:
        return read(string, dtype, count, sep=sep)
    data = string.encode() if isinstance(string, str) else string
    return _numpy().frombuffer(data, dtype, count).copy()


@patches.put("numpy:{array,asarray}", undoes="numpy-ragged-arrays")
def _lenient_arrays(target: Target) -> Callable[..., Any]:
    """These are called too often for the router, and cost little more unless they fail."""
    make = getattr(*target)

    @functools.wraps(make)
    def lenient(*args: Any, **kwargs: Any) -> Any:
        try:
            return make(*args, **kwargs)
        except ValueError as error:
            if _expects_todays_errors(sys._getframe(1).f_globals):
                raise
            if kwargs.get("copy") is False and "copy" in str(error):
                return make(*args, **{**kwargs, "copy": None})
            if "inhomogeneous" not in str(error) or args[1:] or kwargs.get("dtype") is not None:
                raise
        return make(*args, **{**kwargs, "dtype": object})

    return lenient


def _expects_todays_errors(namespace: dict[str, Any]) -> bool:
    """Installed libraries were made for the installed NumPy, and some catch its errors."""
    name = str(namespace.get("__name__"))
    is_old_keras = name.startswith(("keras.", "keras_preprocessing"))
    return not is_old_keras and origin_of(name) is not Origin.OWN


def print_plain_numbers() -> None:
    """Have NumPy print ``0.5`` and not ``np.float32(0.5)``, which undoes ``numpy-printing``."""
    np = _numpy()
    if repr(np.float32(1)) != "1.0":
        np.set_printoptions(legacy="1.25")
