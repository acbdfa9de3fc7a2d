"""Times packages that run ONNX models, from end to end, on ONNX Runtime and on Clew. `make bench-clients` runs it."""

from importlib.metadata import version

from real_clients import CLIENTS, WAYS, outcome

import machine
from page import duration, paragraph, ratio, table

PACKAGES = ("onnxruntime", "sentence-transformers", "optimum-onnx", "silero-vad", "magika")

if __name__ == "__main__":
    lines = []
    for name, client in CLIENTS.items():
        ort, plugin, session = (outcome(name, way)["seconds"] for way in WAYS)
        lines.append([str(client.__doc__), duration(1e6 * ort), ratio(ort / plugin), ratio(ort / session)])
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    print(paragraph(f"With each package's own settings, on {machine.hardware()}: {packages}."), end="\n\n")
    print(table(["Client"], ["On ORT", "Plugin's speed", "Session's speed"], lines))
