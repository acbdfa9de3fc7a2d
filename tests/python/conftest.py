"""These tests take an installed wheel if there is one, and otherwise the package in the build."""

import os
import sys

from programs import BUILD

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.append(str(BUILD / "python"))
