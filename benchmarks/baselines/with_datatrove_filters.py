"""What each of datatrove's filters says of each text: with_datatrove_filters.py TEXTS_JSON spacy|plain VERDICTS_JSON"""

import json
import sys
from pathlib import Path

import plain_splitter
from datatrove.data import Document
from datatrove.pipeline import filters

# Its reasons, under the names that shardsmith gives them. No line of an empty text ends in punctuation.
REASONS = {
    "dup_para_frac": "max_paragraphs",
    "dup_para_char_frac": "max_paragraph_characters",
    "dup_line_frac": "max_lines",
    "dup_line_char_frac": "max_line_characters",
    **{f"top_{size}_gram": f"max_top_{size}_gram" for size in range(2, 5)},
    **{f"duplicated_{size}_n_grams": f"max_{size}_grams" for size in range(5, 11)},
    "gopher_short_doc": "min_words",
    "gopher_long_doc": "max_words",
    "gopher_below_avg_threshold": "min_word_length",
    "gopher_above_avg_threshold": "max_word_length",
    "gopher_too_many_hashes": "max_hashes",
    "gopher_too_many_ellipsis": "max_ellipses",
    "gopher_too_many_bullets": "max_bullet_lines",
    "gopher_too_many_end_ellipsis": "max_ellipsis_lines",
    "gopher_below_alpha_threshold": "min_letter_words",
    "gopher_enough_stop_words": "min_stop_words",
    "lorem_ipsum": "lorem_ipsum",
    "curly_bracket": "curly_bracket",
    "too_few_sentences": "min_sentences",
    "empty": "min_punctuated_lines",
    "line_punct_ratio": "min_punctuated_lines",
    "short_line_ratio": "max_short_lines",
    "char_dup_ratio": "max_line_characters",
    "list_ratio": "max_newlines",
}


def fineweb_filters():
    return {
        "gopher_repetition": filters.GopherRepetitionFilter(),
        "gopher_quality": filters.GopherQualityFilter(),
        "c4": filters.C4QualityFilter(filter_no_terminal_punct=False),
        "fineweb": filters.FineWebQualityFilter(),
    }


def use_plain_splitter():
    for module in (filters.gopher_quality_filter, filters.gopher_repetition_filter, filters.fineweb_quality_filter):
        module.split_into_words = plain_splitter.split_into_words
    filters.c4_filters.split_into_sentences = plain_splitter.split_into_sentences


def outcome(name, step, text):
    """The reason for a drop, or None and the text that is kept."""
    document = Document(text, "0")
    verdict = step.filter(document)
    return [None, document.text] if verdict is True else [f"{name}.{REASONS[verdict[1]]}", None]


if __name__ == "__main__":
    texts_file, splitter, out = sys.argv[1:]
    if splitter == "plain":
        use_plain_splitter()
    steps = fineweb_filters()
    # Text by text, since datatrove remembers the words of the last few.
    outcomes = [[outcome(*step, text) for step in steps.items()] for text in json.loads(Path(texts_file).read_text())]
    Path(out).write_text(json.dumps(dict(zip(steps, zip(*outcomes, strict=True), strict=True))))
