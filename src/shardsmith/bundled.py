"""Find the files that ship beside the code: the workflow, the profiles and the example."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package. An editable install leaves them at the root of the checkout.
BUNDLED = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parents[1]
SNAKEFILE = str(BUNDLED / "workflow" / "Snakefile")
