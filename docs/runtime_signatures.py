"""Griffe extension: shows each method as `help()` does, with shared options and real defaults."""

import inspect
from typing import Any

import griffe


class RuntimeSignatures(griffe.Extension):
    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        if not any(str(decorator.value) == "method" for decorator in func.decorators):
            return
        method = griffe.dynamic_import(func.path)
        func.docstring = griffe.Docstring(method.__doc__, parent=func, parser="google")
        func.parameters = griffe.Parameters(
            *(
                griffe.Parameter(
                    name,
                    annotation=self._annotation(func, parameter),
                    kind=griffe.ParameterKind[parameter.kind.name.lower()],
                    default=None
                    if parameter.default is parameter.empty
                    else repr(parameter.default),
                )
                for name, parameter in inspect.signature(method).parameters.items()
            )
        )

    def _annotation(self, func: griffe.Function, parameter: inspect.Parameter) -> Any:
        if parameter.name in func.parameters:
            return func.parameters[parameter.name].annotation
        return inspect.formatannotation(parameter.annotation)
