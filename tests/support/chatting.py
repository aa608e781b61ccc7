"""Small chat templates, each with a quirk of the published ones, and conversations to put through them."""

import re
import tempfile
from datetime import date
from functools import cache, partial
from itertools import groupby
from pathlib import Path

import msgspec
from hypothesis import strategies as st
from tokenizers import AddedToken

from shardsmith.core.conversations import Conversation
from shardsmith.core.texts import from_bytes
from shardsmith.encode.chat.encoder import ChatEncoder
from shardsmith.encode.encoder import Encoder
from shardsmith.encode.settings import Chatting
from shardsmith.tokenizer.saving import save_tokenizer
from support.tokenizer_zoo import VARIATIONS, varied

TODAY = date(2031, 5, 6)
PROMPT = "{% if add_generation_prompt %}<open>assistant\n{% endif %}"


def each_message(reply, other="{{ '<open>' + m.role + '\\n' + m.content + '<close>\\n' }}", before="", after=PROMPT):
    loop = "{% for m in messages %}{% if m.role == 'assistant' %}" + reply + "{% else %}" + other + "{% endif %}"
    return before + loop + "{% endfor %}" + after


def trained(text):
    return "{% generation %}" + text + "{% endgeneration %}"


HEADER, CONTENT, CLOSE = "{{ '<open>assistant\\n' }}", "{{ m.content }}", "{{ '<close>\\n' }}"
CALLS = "{% for call in m.tool_calls %}<call>{{ call.function | tojson }}{% endfor %}"
# With its tags, `transformers` gives the right mask for each. Without them, we must find the same one.
TEMPLATES = {
    "plain": each_message(HEADER + trained(CONTENT + CLOSE)),
    "bos and trim": each_message(HEADER + trained("{{ m.content | trim }}<close>"), before="{{ bos_token }}"),
    "default system message in the loop": (
        "{% for m in messages %}{% if loop.first and m.role != 'system' %}<open>system\nBe kind<close>{% endif %}"
        "{{ '<open>' + m.role + '\\n' }}{% if m.role == 'assistant' %}" + trained(CONTENT + CLOSE) + "{% else %}"
        "{{ m.content }}<close>{% endif %}{% endfor %}" + PROMPT
    ),
    "rewrites earlier turns": each_message(
        HEADER
        + trained(
            "{% if loop.last %}<think>{{ m.reasoning_content }}</think>{% endif %}"
            "{{ m.content.split('</think>')[-1] }}" + CLOSE
        ),
        after="{% if add_generation_prompt %}<open>assistant\n<think>{% endif %}",
    ),
    "ends the last turn otherwise": each_message(
        HEADER + trained(CONTENT + "{{ eos_token if loop.last else '<close>' }}")
    ),
    "eos after the loop": each_message(
        HEADER + trained(CONTENT + CLOSE),
        after="{% if add_generation_prompt %}<open>assistant\n{% elif messages[-1].role == 'assistant' %}"
        + trained("{{ eos_token }}")
        + "{% endif %}",
    ),
    "no header": each_message(
        trained(" {{ m.content }}{{ eos_token }}"), "[ASK] {{ m.content }} [/ASK]", "{{ bos_token }}", ""
    ),
    "no special tokens": each_message(
        "Bot:" + trained(" {{ m.content + '\\n\\n' }}"),
        "Human: {{ m.content + '\\n\\n' }}",
        after="{% if add_generation_prompt %}Bot:{% endif %}",
    ),
    "no generation prompt": each_message(HEADER + trained(CONTENT + CLOSE), after=""),
    "the next turn ends this one": each_message(
        HEADER + trained(CONTENT + "{% if not loop.last %}<open>{% endif %}"),
        "{% if loop.first or loop.previtem.role != 'assistant' %}<open>{% endif %}{{ m.role + '\\n' + m.content }}",
    ),
    "gathers system messages first": (
        "{% for m in messages %}{% if m.role == 'system' %}{{ m.content }}{% endif %}{% endfor %}"
        "{% for m in messages %}{% if m.role == 'user' %}<open>user\n{{ m.content }}<close>"
        "{% elif m.role == 'assistant' %}" + HEADER + trained(CONTENT + CLOSE) + "{% continue %}{% endif %}{% endfor %}"
    ),
    "tools": each_message(
        HEADER + trained(CONTENT + CALLS + CLOSE),
        before="{% if tools %}<open>system\n{{ tools | tojson(indent=1) }}<close>{% endif %}",
    ),
}


def untagged(name):
    if name == "the next turn ends this one":  # as published, the token is written by the turn that it opens
        return each_message(HEADER + CONTENT, "<open>{{ m.role + '\\n' + m.content }}")
    return re.sub(r"{% (end)?generation %}", "", TEMPLATES[name])


@cache
def chat_tokenizer(name, scratch, **options):
    """A tokenizer of the zoo with the templates' tokens, its folder, and an encoder."""
    tokenizer = VARIATIONS[name]() if name in VARIATIONS else varied(name)
    turns = [AddedToken(token, special=True, normalized=False, **options) for token in ("<open>", "<close>")]
    tokenizer.add_special_tokens({"bos_token": "<bos>", "eos_token": "<eos>", "additional_special_tokens": turns})
    tokenizer.add_tokens(["<think>", "</think>"])
    folder = Path(tempfile.mkdtemp(dir=scratch))
    save_tokenizer(tokenizer, folder)
    return tokenizer, folder, Encoder(folder, parse_special_tokens=True)


def stored(*conversations):
    """Lists of messages, or whole conversations, as `split` stores them."""
    whole = [Conversation(each) if isinstance(each, list) else each for each in conversations]
    return from_bytes(list(map(msgspec.json.encode, whole)))


def chat_encoder(folder, encoder, template, loss="assistant", **options):
    """A function from stored conversations to their ids and flags."""
    return partial(ChatEncoder(folder, Chatting(loss, TODAY, template), "my.jinja", **options).encode, encoder=encoder)


def ids_and_masks(encoded):
    bounds = zip(encoded.ids.offsets[:-1], encoded.ids.offsets[1:], strict=True)
    return [(encoded.ids.values[a:b].tolist(), encoded.trained[a:b].astype(int).tolist()) for a, b in bounds]


def expected(tokenizer, messages, template=None, tools=None):
    result = tokenizer.apply_chat_template(
        messages, tools=tools, chat_template=template, return_assistant_tokens_mask=True
    )
    return result["input_ids"], result["assistant_masks"]


def trained_texts(tokenizer, ids, mask):
    runs = groupby(zip(ids, mask, strict=True), lambda pair: pair[1])
    return [tokenizer.decode([token for token, _ in run]) for is_trained, run in runs if is_trained]


def talk(*contents):
    """The user and the assistant in turn."""
    return [{"role": ("user", "assistant")[turn % 2], "content": text} for turn, text in enumerate(contents)]


WORDS = [
    "Hello",
    "the",
    " ",
    "  ",
    "\n",
    "\n\n",
    "\t",
    "é",
    "e\u0301",
    "日本",
    "🙂",
    "12",
    ".",
    "\u00a0",
    "Bot:",
    "assistant\n",
]
CONTENTS = st.lists(st.sampled_from([*WORDS, "<think>", "</think>"]), max_size=5).map("".join)
CONVERSATIONS = st.builds(
    lambda system, contents: [{"role": "system", "content": text} for text in system] + talk(*contents),
    st.lists(CONTENTS, max_size=1),
    st.lists(CONTENTS, min_size=2, max_size=6),
)
