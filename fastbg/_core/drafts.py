"""Compiling a kernel's whole call tree in one pass of LLVM.

Numba optimises each function and emits its machine code, then does both again inside each caller,
and four times more around a parallel loop. Here a function stays a draft, unoptimised, until
Python asks for its address. By then its callees are linked in, so each is optimised once.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import binding as llvm
from numba.core import codegen, config
from numba.core.compiler_lock import global_compiler_lock


class _Draft(codegen.JITCodeLibrary):
    _entry = ""  #: the function whose address was asked for

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _optimise(self) -> None:
        tuning = llvm.create_pipeline_tuning_options()
        tuning.speed_level, tuning.loop_vectorization = int(config.OPT), True
        # Rows are short. With several vectors at a step, much of each would be left to scalar code.
        tuning.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        if not any(function.name == name for function in self.get_defined_functions()):
            return 0
        if not self._entry:
            self._optimise()
            super()._finalize_final_module()
            self._entry = name
        return super().get_pointer_to_function(name)

    def serialize_using_object_code(self) -> tuple[str, str, tuple[bytes, bytes]]:
        """Nothing is linked with a cached kernel, so leave out its IR, which is slow to load."""
        stub = llvm.parse_assembly(f'define void @"{self._entry}"() {{ ret void }}')
        return self.name, "object", (self._get_compiled_object(), stub.as_bitcode())


@contextmanager
def _drafting(context: Any) -> Iterator[None]:
    """Make drafts of all that is compiled for a target context, while no other thread compiles."""
    generator = context.codegen()

    def set_env(name: str, environment: Any) -> None:
        if generator._engine.is_symbol_defined(name):  # a draft has no place for one
            type(generator).set_env(generator, name, environment)

    with global_compiler_lock:
        if generator._library_class is _Draft:
            yield
            return
        context.refresh()  # first, since it compiles Numba's runtime, which is called by name
        generator._library_class, generator.set_env = _Draft, set_env
        try:
            yield
        finally:
            del generator._library_class, generator.set_env


def use_drafts(dispatcher: Any) -> None:
    """Have a function compiled by way of drafts."""
    compiler = dispatcher._compiler
    compiler.compile = _drafting(dispatcher.targetctx)(compiler.compile)
