"""A module's kernels as one object file.

Numba only translates, with its optimiser off. LLVM then optimises once, over all the kernels and their routines.
"""

from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import codegen

from aosolve import jit
from aosolve.jit import lowering


def stop_numba_early() -> None:
    """Numba would optimise each routine and make machine code of it, callees and all. None of that is used."""
    codegen.CPUCodeLibrary._optimize_functions = lambda self, part: setattr(
        part, "data_layout", self._codegen._data_layout
    )
    codegen.CPUCodeLibrary._optimize_final_module = lambda self: None
    codegen.JITCodeLibrary._finalize_specific = lambda self: None
    codegen.JITCodeLibrary.get_pointer_to_function = lambda self, name: self._ensure_finalized() or 0
    codegen.JITCPUCodegen.set_env = lambda *_: None


def translate(function: Any) -> Any:
    if hasattr(function, "emit"):
        lowering.define_primitive(function)
        return function
    dispatcher = numba.njit(
        function, _nrt=False, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **function.options
    )
    # Left alone, Numba would compile a routine again for each constant that it is called with.
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda types, keywords: resolve(tuple(map(numba.types.unliteral, types)), keywords)
    return dispatcher


def object_code(module: str) -> bytes:
    program = llvm.parse_assembly("")
    for kernel in jit.KERNELS[module]:
        program.link_in(translated(kernel))
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), opt=3, reloc="pic", codemodel="small"
    )
    program.triple, program.data_layout = machine.triple, str(machine.target_data)
    exported = {kernel.symbol for kernel in jit.KERNELS[module]}
    for symbol in (*program.functions, *program.global_variables):
        if not symbol.is_declaration and not symbol.name.startswith("llvm."):
            symbol.linkage = "external" if symbol.name in exported else "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.slp_vectorization = True
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(program, passes)
    return machine.emit_object(program)


def translated(kernel: jit.Kernel) -> llvm.ModuleRef:
    dispatcher: Any = kernel.function
    declared = lowering.numba_signature(dispatcher.py_func)
    dispatcher.compile(declared)
    result = dispatcher.overloads[declared.args]
    assert result.signature == declared, f"{kernel.symbol} returns {result.signature.return_type}"
    part = llvm.parse_assembly(result.library.get_llvm_str())
    part.get_function(result.fndesc.llvm_func_name).name = kernel.symbol
    return part
