#!/usr/bin/env bash
# Creates .env from environment.yml, or updates it in place when that file has changed.
set -euo pipefail
cd "$(dirname "$0")/.."

# Written last, so that an interrupted set-up runs again.
installed=.env/environment.yml
cmp -s environment.yml $installed && exit

prefix=$(realpath .env)
if command -v micromamba >/dev/null; then
  if [ -d .env/conda-meta ]; then action=install; else action=create; fi
  micromamba $action --yes --prefix "$prefix" --file environment.yml
elif manager=$(command -v mamba || command -v conda); then
  if [ -d .env/conda-meta ]; then action=update; else action=create; fi
  CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$manager" env $action --prefix "$prefix" --file environment.yml
else
  echo 'Clew needs micromamba, mamba or conda. To get one, run: bash <(curl -L micro.mamba.pm/install.sh)' >&2
  exit 1
fi
cp environment.yml $installed
