"""Downloads files of a Hugging Face repository, unless they are in its cache, and prints the folder that holds them."""

import argparse
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError


def fetch(repository: str, files: list[str]) -> Path:
    """Asks for each file by name, since a pattern that matches nothing would not be an error."""
    paths = [Path(hf_hub_download(repository, file)) for file in files]
    return paths[0].parents[files[0].count("/")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", help="such as sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("files", nargs="+", help="paths inside the repository")
    arguments = parser.parse_args()
    try:
        print(fetch(arguments.repository, arguments.files))
    except (OSError, EntryNotFoundError) as error:
        sys.exit(f"cannot fetch {arguments.repository}: {error}")


if __name__ == "__main__":
    main()
