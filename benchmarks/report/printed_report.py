"""printed_report.py MARKER COMMAND... runs a benchmark that prints a table, and puts that on the performance page."""

import subprocess
import sys

import page

if __name__ == "__main__":
    marker, *command = sys.argv[1:]
    table = subprocess.check_output(command, text=True).strip()
    print(table)
    page.rewrite(marker, table)
