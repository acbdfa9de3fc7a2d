"""Times the models of benchmarks/published, and writes their tables and their chart. `make bench-published` runs it."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from statistics import geometric_mean

import against_ort
import chart
import machine
import own_int8
import peak_memory
from against_ort import Row
from case_folders import write_one_node_case
from clew_bench import empty_cache, is_compared, on_one_and_two_threads, passed
from page import PAGE, README, duration, paragraph, ratio, rewrite, table
from peer_process import PEERS, time_peer, versions
from programs import BUILD
from report import Report, Results, announce

FOLDER = Path(os.environ.get("CLEW_CASES", BUILD / "exported"))
CLASSES = {
    "float": "minilm_float minilm_fp16 minilm_fp16_norms minilm_fused resnet50_float detr smollm2_prefill "
    "smollm2_decode whisper_encoder whisper_decode whisper_merged openwakeword_melspectrogram "
    "openwakeword_embedding openwakeword_jarvis",
    "low bit": "minilm_q4 minilm_q4f16 minilm_q4f16_norms minilm_bnb4 smollm2_q4_prefill smollm2_q4_decode",
    "int8": "minilm_quantized minilm_fused_int8 resnet50_qdq resnet50_qdq_default resnet50_qoperator",
    "trees": "lightgbm_1 lightgbm_10000 lightgbm_zipmap sklearn_pipeline_1 sklearn_pipeline_1000",
}
CLASS_OF = {case: name for name, cases in CLASSES.items() for case in cases.split()}
HEADLINES = {
    "float": "Float: ResNet-50, DETR, MiniLM, SmolLM2, Whisper, openWakeWord",
    "low bit": "4-bit weights: MiniLM, SmolLM2",
    "int8": "int8: ResNet-50, MiniLM",
    "trees": "Trees: LightGBM, scikit-learn",
}
READERS_OF_ONNX = ["onnxruntime", "openvino"]
QUANTIZED_HERE = ["resnet50_float", "minilm_float"]


def measure_case(folder: Path, seconds: float) -> Row:
    announce(folder.name)
    row: Row = {"class": CLASS_OF[folder.name], "case": folder.name}
    with empty_cache() as cache:
        row |= on_one_and_two_threads(folder, seconds, cache)
    if not passed(row["one"]):
        return row
    if folder.name in QUANTIZED_HERE:
        row["int8"] = own_int8.measure(folder, seconds)
    row["peers"] = {peer: time_peer(peer, folder, seconds / 2, "--first") for peer in READERS_OF_ONNX}
    row["clew_mb"] = peak_memory.of_clew(folder)
    if is_compared(row["one"]):
        row["ort_mb"] = peak_memory.of_ort(folder)
    return row


def measure(only: Collection[str], seconds: float) -> Results:
    one_node, version = write_one_node_case(), versions()
    return {
        "setting": against_ort.setting(seconds),
        "caption": f"ONNX Runtime {machine.ort_version()}, on {machine.processor()}",
        "peers": [f"{PEERS[peer]} {version[peer]}" for peer in READERS_OF_ONNX],
        "least": {"clew_mb": peak_memory.of_clew(one_node), "ort_mb": peak_memory.of_ort(one_node)},
        "rows": [measure_case(FOLDER / case, seconds) for case in CLASS_OF if not only or case in only],
    }


def peer_ratio(row: Row, peer: str) -> float | str:
    """Or why there is none."""
    outcome = row.get("peers", {}).get(peer, {})
    return float(outcome["us"] / row["one"]["native_us"]) if "us" in outcome else str(outcome.get("fault", ""))


def peer_cell(rows: Sequence[Row], peer: str) -> str:
    """The geometric mean of the rows that the peer can run."""
    outcomes = [peer_ratio(row, peer) for row in rows]
    if ratios := [outcome for outcome in outcomes if isinstance(outcome, float)]:
        return ratio(geometric_mean(ratios))
    return str(outcomes[0]) if len(rows) == 1 else ""


def speed(results: Results) -> list[str]:
    lines = []
    for name, rows in against_ort.by_class(results["rows"]).items():
        for row in rows:
            peers = [peer_cell([row], peer) for peer in READERS_OF_ONNX]
            lines.append([name, f"`{row['case']}`", *against_ort.cells(row), *peers])
        peers = [peer_cell(rows, peer) for peer in READERS_OF_ONNX]
        lines.append([f"*{name}*", "*geometric mean*", *against_ort.mean_cells(rows), *peers])
    note = (
        "The last two columns are the same ratio on one thread for the newest runtimes, which are called from Python. "
        "A mean leaves out the cases that the other side cannot run."
    )
    figures = table(["Class", "Case"], against_ort.COLUMNS + results["peers"], lines)
    return [against_ort.heading(results["setting"]), figures, paragraph(note)]


def start_and_memory(results: Results) -> list[str]:
    least, lines = results["least"], []
    for row in results["rows"]:
        one = row["one"]
        starts = [duration(1e3 * one[key]) if key in one else "" for key in ("compile_ms", "ort_load_ms")]
        peaks = [f"{max(row[side] - least[side], 0):,.0f} MB" if side in row else "" for side in least]
        lines.append([f"`{row['case']}`", *starts, *peaks])
    note = (
        "A cold start runs from the file to ready to run, with an empty code cache and every variant that the case's "
        "data sets need. Memory is the peak of a process that starts cold and runs those, beyond its peak with a model "
        f"of one node: {least['clew_mb']:.0f} MB for `clew test`, and {least['ort_mb']:.0f} MB for ORT in Python."
    )
    columns = ["Cold start", "ORT's load", "Clew's memory", "ORT's memory"]
    return ["### Starts and memory", paragraph(note), table(["Case"], columns, lines)]


def quantized_here(results: Results) -> list[str]:
    lines = []
    for row in filter(lambda row: "int8" in row, results["rows"]):
        timed, name = row["int8"]["timed"], f"`{row['case']}`"
        if not is_compared(timed):
            lines.append([name, "**fails**"])
            continue
        times = timed["native_us"], timed["ort_us"]
        speedup = ratio(row["one"]["ort_us"] / timed["native_us"])
        lines.append([name, *map(duration, times), speedup, f"{row['int8']['cosine']:.4f}"])
    note = (
        "`clew quantize --int8` calibrates on a case's second data set. The times, for one thread, and the cosine with "
        "the float model's output are for its first."
    )
    columns = ["Clew", "ORT", "ORT's float time over Clew's", "Cosine"]
    return ["### Quantized by Clew", paragraph(note), table(["Case"], columns, lines)]


def describe(results: Results) -> str:
    return "\n\n".join([*speed(results), *start_and_memory(results), *quantized_here(results)])


def publish(results: Results) -> None:
    rows, caption = results["rows"], results["caption"]
    drawn = [row for row in rows if is_compared(row["one"]) or not passed(row["one"])]
    chart.draw(drawn, caption, PAGE.with_suffix(".svg"))
    note = f"A figure is how many times as fast Clew is as {caption}: a geometric mean, under default options."
    figures = against_ort.headline(rows, "Published models, as exported", HEADLINES)
    rewrite("published", f"{paragraph(note)}\n\n{figures}", README)


if __name__ == "__main__":
    Report("published", CLASS_OF, measure, describe, publish).main(__doc__)
