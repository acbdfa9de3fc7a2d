"""SmolLM2, a decoder with a cache of keys and values."""

from pathlib import Path

import onnx

import numpy as np
from case_files import FLOAT, Array, Tolerance, plain_session, run, scratch, sibling, write_case
from sample_inputs import token_ids
from usual_tools import four_bit, optimum_export


def write_language_model(case: Path, path: Path, repository: str, tolerance: Tolerance = FLOAT) -> None:
    """Writes CASE_prefill, with 64 tokens and no past, and CASE_decode, with one token after those."""
    pasts = [i for i in plain_session(path).get_inputs() if i.name.startswith("past")]

    def prefill(ids: Array) -> dict[str, Array]:
        batch, length = ids.shape
        empty = {i.name: np.zeros((batch, i.shape[1], 0, i.shape[3]), np.float32) for i in pasts}
        return {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "position_ids": np.tile(np.arange(length), (batch, 1)),
            **empty,
        }

    def decode(ids: Array) -> dict[str, Array]:
        present = run(path, prefill(ids[:, :-1]))
        whole = prefill(ids)
        past = {i.name: present[i.name.replace("past_key_values", "present")] for i in pasts}
        return {**whole, **past, "input_ids": ids[:, -1:], "position_ids": whole["position_ids"][:, -1:]}

    long, short = token_ids(repository, 1, 65), token_ids(repository, 2, 10)
    write_case(sibling(case, "prefill"), path, [prefill(long[:, :64]), prefill(short)], tolerance)
    write_case(sibling(case, "decode"), path, [decode(long), decode(short)], tolerance)


SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def smollm2(case: Path) -> None:
    write_language_model(case, optimum_export(case, SMOLLM2, "text-generation-with-past") / "model.onnx", SMOLLM2)


def smollm2_q4(case: Path) -> None:
    path = scratch(case, "smollm2_q4.onnx")
    onnx.save(four_bit(optimum_export(case, SMOLLM2, "text-generation-with-past") / "model.onnx"), path)
    write_language_model(case, path, SMOLLM2)
