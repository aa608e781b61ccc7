import json
import subprocess
import sys

from support.corpus import REPOSITORY, speeches
from support.curating import littered_texts, sift


def test_each_filter_gives_the_reasons_and_texts_of_datatroves_class(tmp_path):
    code = [path.read_text() for path in sorted((REPOSITORY / "src/shardsmith/curate").rglob("*.py"))]
    texts = [*speeches()[:10], *code, *littered_texts(3000)]
    (tmp_path / "texts.json").write_text(json.dumps(texts))
    script = REPOSITORY / "benchmarks/baselines/with_datatrove_filters.py"
    subprocess.run([sys.executable, script, "texts.json", "plain", "verdicts.json"], cwd=tmp_path, check=True)
    reasons = set()
    for name, expected in json.loads((tmp_path / "verdicts.json").read_text()).items():
        for text, ours, theirs in zip(texts, sift(texts, name), expected, strict=True):
            assert ours == tuple(theirs), text
            reasons.add(ours[0])
    assert len(reasons) >= 27
