#!/usr/bin/env bash
# Creates a conda environment from its file, or updates it in place when that file has changed.
# Usage: environment.sh [FILE FOLDER], both relative to the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
file=${1:-environment.yml}
prefix=$(realpath --canonicalize-missing "${2:-.env}")

# Written last, so that an interrupted set-up runs again.
installed=$prefix/environment.yml
cmp -s "$file" "$installed" && exit

if command -v micromamba >/dev/null; then
  if [ -d "$prefix/conda-meta" ]; then action=install; else action=create; fi
  micromamba $action --yes --prefix "$prefix" --file "$file"
elif manager=$(command -v mamba || command -v conda); then
  if [ -d "$prefix/conda-meta" ]; then action=update; else action=create; fi
  CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$manager" env $action --prefix "$prefix" --file "$file"
else
  echo 'Clew needs micromamba, mamba or conda. To get one, run: bash <(curl -L micro.mamba.pm/install.sh)' >&2
  exit 1
fi
cp "$file" "$installed"
