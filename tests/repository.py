"""The checkout as a git repository that another project can fetch."""

from pathlib import Path

from programs import ROOT, run


def snapshot(folder: Path) -> str:
    """Gives its URL. It is made from the working tree, so that what is not yet committed is tested too."""
    git, origin = Path("git"), folder / "origin"
    run(git, "init", "--initial-branch=main", origin)
    options = [f"--git-dir={origin}/.git", f"--work-tree={ROOT}", "-c", "user.name=Test", "-c", "user.email="]
    run(git, *options, "add", "--all", ROOT)
    run(git, *options, "commit", "--no-gpg-sign", "--message=Snapshot")
    return origin.as_uri()
