"""Writes a C program that makes a model's calls through its library, and reads what that prints."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from portable_models import Array, Model

import numpy as np
from programs import clew

Reports = dict[str, list[bytes]]

START = r"""
#include "harness.h"
#include "model.h"

static model_context* context;
static model_inputs in;
static model_outputs out;
static clew_status status;

#ifdef MODEL_MEMORY_BYTES
// At an odd address, and followed by bytes that must stay as they are.
static _Alignas(8) unsigned char arena[1 + MODEL_MEMORY_BYTES + 15];
static const size_t used = 1 + MODEL_MEMORY_BYTES;
static void start(void) { context = model_init(arena + 1, MODEL_MEMORY_BYTES, NULL); }
#elif defined __arm__
// There is no heap.
static _Alignas(64) unsigned char arena[2 << 20];
static size_t used;
static void* allocate(void* user, size_t alignment, size_t bytes) {
  (void)user;
  const size_t offset = used + (0 - (uintptr_t)(arena + used)) % alignment;
  if (offset > sizeof arena || bytes > sizeof arena - offset) return NULL;
  used = offset + bytes;
  return arena + offset;
}
static void start(void) {
  static const clew_setup setup = {.allocate = allocate};
  context = model_new(&setup);
}
#else
static unsigned char arena[1];
static const size_t used = 0;
static void start(void) { context = model_new(NULL); }
#endif

static void run(void) { status = model_run(context, &in, &out); }
"""
BEFORE_CALLS = r"""
int main(void) {
  enum { LITTER = 0xFB };
  for (size_t i = 0; i < sizeof arena; ++i) ((volatile unsigned char*)arena)[i] = LITTER;
  measure("start", start);
"""
AFTER_CALLS = r"""
#ifndef MODEL_MEMORY_BYTES
  model_free(context);
#endif
  for (size_t i = used; i < sizeof arena; ++i) {
    if (arena[i] != LITTER) fail("the library wrote past its memory\n");
  }
  const uint32_t spare = (uint32_t)(sizeof arena - used);
  report("spare", &spare, sizeof spare);
  return 0;
}
"""


def constant(name: str, array: Array) -> str:
    """The linker script for Cortex-M counts these as the harness's."""
    numbers = ",".join(map(str, array.tobytes() or b"\0"))
    section = '#ifdef __arm__\n__attribute__((section(".samples")))\n#endif\n'
    return f"{section}static _Alignas({array.itemsize}) const unsigned char {name}[] = {{{numbers}}};\n"


def source(model: Model) -> str:
    constants, steps = [], []
    if any(call.resets for call in model.calls):
        constants.append("static void reset(void) { model_reset(context); }\n")
    for number, call in enumerate(model.calls):
        if call.resets:
            steps.append('measure("reset", reset);')
        for name, array in call.inputs.items():
            constants.append(constant(f"{name}_{number}", array))
            steps.append(f"in.{name}.data = (const void*){name}_{number};")
            steps += [f"in.{name}.shape[{axis}] = {size};" for axis, size in enumerate(array.shape)]
        steps += ['measure("run", run);', "if (status != CLEW_SUCCESS) fail(model_error(context));"]
        for name, array in call.outputs.items():
            count = "".join(f" * (size_t)out.{name}.shape[{axis}]" for axis in range(array.ndim))
            shape = f"out.{name}.shape, sizeof out.{name}.shape" if array.ndim else "NULL, 0"
            steps.append(f'report("{name}.shape", {shape});')
            steps.append(f'report("{name}.data", out.{name}.data, sizeof *out.{name}.data{count});')
    return START + "".join(constants) + BEFORE_CALLS + "".join(f"  {step}\n" for step in steps) + AFTER_CALLS


def write_caller(model: Model, folder: Path, target: str, *options: object) -> Path:
    """Also leaves the library `model` in the folder."""
    clew("compile", model.path, "-o", folder / "model", "--target", target, *model.options, *options)
    (folder / "caller.c").write_text(source(model))
    return folder / "caller.c"


def read_reports(printed: str) -> Reports:
    reports = defaultdict(list)
    for line in printed.splitlines():
        label, _, digits = line.partition(" ")
        reports[label].append(bytes.fromhex(digits))
    return dict(reports)


def outputs(model: Model, reports: Reports) -> list[dict[str, Array]]:
    def of_each_call(name: str) -> Iterable[Array]:
        for call, data, shape in zip(model.calls, reports[f"{name}.data"], reports[f"{name}.shape"], strict=True):
            yield np.frombuffer(data, call.outputs[name].dtype).reshape(np.frombuffer(shape, np.int64))

    names = list(model.calls[0].outputs)
    return [dict(zip(names, arrays, strict=True)) for arrays in zip(*map(of_each_call, names), strict=True)]
