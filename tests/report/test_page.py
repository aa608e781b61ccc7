"""Open the report in Chromium, and check what it shows."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from support.corpus import BERT, ROBERTA, T5, documents
from support.requirements import require

from shardsmith.core.counts import add_up
from shardsmith.report.page import render_report
from shardsmith.store.meta import read_meta

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--dump-dom"),
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
# The report runs no script, so a page around it frames it at a phone's width and takes the measurements.
OBSERVER = """<!doctype html><meta charset="utf-8"><pre id="seen"></pre><script>
function observe(page) {
  const all = selector => [...page.querySelectorAll(selector)];
  const texts = selector => all(selector).map(node => node.innerText.trim());
  seen.textContent = JSON.stringify({
    tags: [...new Set(all("*").map(node => node.localName))],
    links: all("[href], [src]").length,
    spills: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    height: page.documentElement.scrollHeight,
    bars: all("#lengths rect").filter(bar => bar.getBoundingClientRect().height > 0).map(bar => bar.textContent),
    mark: all("#lengths text.mark").map(node => node.textContent),
    maskColours: [...new Set(all(".row .masked").map(node => getComputedStyle(node).backgroundColor))],
    ...Object.fromEntries(SELECTORS.map(selector => [selector, texts(selector)])),
  });
}
</script><iframe width="380" onload="observe(this.contentDocument)" srcdoc="REPORT"></iframe>"""
SELECTORS = [
    ".finding",
    ".row",
    "#records tr",
    "#sources tr",
    "#partitions tr",
    "#comparison tr",
    "#training tr",
    "#spans",
]
MARKUP = '</p><b title="x">bold</b> & <img alt=x> {{ 7 * 7 }}'


@pytest.fixture
def browse(tmp_path):
    chromium = shutil.which("chromium")
    require(chromium, "chromium is not on PATH")

    def look(report):
        page = tmp_path / "observer.html"
        observer = OBSERVER.replace("SELECTORS", json.dumps(SELECTORS)).replace("REPORT", html.escape(report))
        page.write_text(observer, encoding="utf-8")
        command = [chromium, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
        dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
        return json.loads(html.unescape(re.search(r'<pre id="seen">(.*?)</pre>', dom, re.DOTALL)[1]))

    return look


def report_of(output):
    return (output / "report.html").read_text(encoding="utf-8")


def test_the_page_shows_the_run_and_text_stays_text(publish, browse):
    marked_up = [f"{MARKUP} \x00\u202e {number}" for number in range(20)]
    sources = {"prose": [*documents(60), "", ""], MARKUP: marked_up}
    objective = {"name": "mlm", "length": 64, "overflow": "truncate", "mask_token_share": 1, "random_token_share": 0}
    output = publish(sources, tokenizer=ROBERTA, objective=objective)
    meta, seen = read_meta(output), browse(report_of(output))

    assert "report.html" in meta["files"]
    assert not {"b", "img", "script"} & set(seen["tags"])
    assert not seen["links"]
    assert not seen["spills"]
    assert any(row.startswith(f"<s>{MARKUP} \\x00\\u202e") for row in seen[".row"])
    assert seen["#sources tr"][2].split("\t")[:3] == [MARKUP, "20", "20"]
    assert [row.split() for row in seen["#records tr"]] == [
        ["kept", "80", "97.6%"],
        ["empty", "no", "text", "2", "2.4%"],
        ["read", "82"],
    ]
    assert seen["#partitions tr"][1].split()[:3:2] == ["train", str(meta["train_size"])]
    assert sum(int(bar.split()[-2]) for bar in seen["bars"]) == 80
    assert seen["mark"] == ["row length 64"]
    assert seen["maskColours"] == ["rgb(255, 224, 143)"]
    assert "cut off by truncation" in seen[".finding"][0]


def test_a_trained_tokenizer_is_compared(publish, browse):
    output = publish(
        {"large": documents(150), "tiny": ["One short line.", "And another."]},
        tokenizer={"train": {"preset": "t5", "vocab_size": 600, "alpha": 0.1}},
        evaluation={"baselines": [BERT], "documents": 10},
        objective={"name": "span", "length": 128},
    )
    seen = browse(report_of(output))
    fragmentation = read_meta(output)["evaluation"]["tokenizers"][BERT]["overall"]["fragmentation"]
    assert seen["#comparison tr"][2].split()[:2] == [BERT, f"{fragmentation:.3f}"]
    assert [row.split()[0] for row in seen["#training tr"][1:]] == ["large", "tiny"]
    assert any("training sample repeats tiny" in finding for finding in seen[".finding"])
    assert "3 was asked for" in seen["#spans"][0]
    assert not seen["spills"]


def test_many_sources_keep_the_page_short(publish, browse):
    output = publish({"text": documents(30)}, tokenizer=T5, objective="tokens")
    meta = read_meta(output)
    meta["sources"] |= {f"{'long/' * 20}{number}.csv": meta["total"] for number in range(499)}
    meta["config"]["sources"] = [meta["config"]["sources"][0] | {"name": name} for name in meta["sources"]]
    meta["total"] = add_up(meta["sources"].values())
    seen = browse(render_report(output, meta))
    assert len(seen["#sources tr"]) == 2 * 501
    assert seen["height"] < 6000
    assert not seen["spills"]


def test_the_page_depends_on_the_data_set_alone(publish, tmp_path):
    output = publish({"text": documents(30)}, tokenizer=BERT, objective="causal")
    copy = shutil.copytree(output, tmp_path / "copy")
    assert render_report(copy, read_meta(copy)) == report_of(output)
