"""Scores Parquet files with an ONNX model on a Ray cluster, or on this machine if there is none.

Each input of the model is a column, with a row's values in each cell. The other columns are written with the outputs.
"""

import argparse
from typing import Any

import ray

import clew
import numpy as np


class Scorer:
    """Ray makes one in each actor, and again if an actor dies. It compiles for the processor that it finds there."""

    def __init__(self, model: clew.Model, threads: int) -> None:
        self.session = clew.InferenceSession(model, clew.SessionOptions(intra_op_num_threads=threads))
        self.inputs = [port.name for port in self.session.get_inputs()]
        self.outputs = [port.name for port in self.session.get_outputs()]

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        # A column of lists comes as an array of arrays.
        feed = {name: np.stack(batch[name]) if batch[name].dtype == object else batch[name] for name in self.inputs}
        rest = {name: column for name, column in batch.items() if name not in feed}
        return rest | dict(zip(self.outputs, self.session.run(None, feed), strict=True))


def cores_to_claim(workers: int, threads: int) -> float:
    """For each actor. Reading and writing need a free core, or Ray waits for ever."""
    share: float = (ray.cluster_resources()["CPU"] - 1) / workers
    return min(threads, int(share)) if share >= 1 else int(100 * share) / 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("source", help="a Parquet file, or a folder of them")
    parser.add_argument("target", help="the folder to write")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="for each worker")
    parser.add_argument("--batch", type=int, default=1024, help="rows in a call")
    arguments = parser.parse_args()
    ray.init()
    # Ray joins small files into one block, which only one actor would get.
    rows = ray.data.read_parquet(arguments.source).repartition(target_num_rows_per_block=4 * arguments.batch)
    rows.map_batches(
        Scorer,
        # The model itself goes to the workers, so they need no copy of its file.
        fn_constructor_args=(clew.load(arguments.model), arguments.threads),
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
        batch_size=arguments.batch,
        num_cpus=cores_to_claim(arguments.workers, arguments.threads),
    ).write_parquet(arguments.target)


if __name__ == "__main__":
    main()
