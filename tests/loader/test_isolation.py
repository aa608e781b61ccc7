"""A model given `**batch` computes for each packed document what it would for that document alone."""

import copy
import pickle
from itertools import pairwise

import pytest
import torch
import transformers
from accelerate.data_loader import prepare_data_loader
from accelerate.utils import send_to_device
from lightning.fabric.utilities import move_data_to_device
from support.corpus import BERT, paragraphs
from torch.utils.data._utils.pin_memory import pin_memory
from transformers import modeling_flash_attention_utils as flash
from transformers.models.lfm2 import modeling_lfm2
from transformers.models.qwen3_next import modeling_qwen3_next

import shardsmith

SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
SETTINGS = {
    "llama": {},
    "gpt2": {},
    "bert": {},
    "roberta": {},
    "modernbert": {},
    "lfm2": {"num_key_value_heads": 2, "layer_types": ["conv", "full_attention"]},
    "qwen3_next": {
        "layer_types": ["linear_attention", "full_attention"],
        "mlp_only_layers": [0, 1],
        **dict.fromkeys(["num_key_value_heads", "linear_num_key_heads", "linear_num_value_heads"], 2),
        **dict.fromkeys(["head_dim", "linear_key_head_dim", "linear_value_head_dim"], 8),
    },
}


def tiny(kind, attention="sdpa", auto=transformers.AutoModel):
    """Its weights are large, so that a document that sees another is plainly changed by it."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=50_400, initializer_range=0.3, **SMALL, **SETTINGS[kind]
    )
    model = auto.from_config(config).double().eval()
    model.config._attn_implementation = attention
    return model


def reference_attention(q, k, v, softmax_scale=None, causal=False, dropout_p=0.0):
    heads_first = (part.transpose(-3, -2) for part in (q, k, v))
    attention = torch.nn.functional.scaled_dot_product_attention(*heads_first, is_causal=causal, scale=softmax_scale)
    return attention.transpose(-3, -2)


def reference_varlen(q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, softmax_scale=None, causal=False):
    assert cu_seqlens_q.dtype == torch.int32 and torch.equal(cu_seqlens_q, cu_seqlens_k)
    assert max_seqlen_q == max_seqlen_k == cu_seqlens_q.diff().max()
    parts = (part.split(cu_seqlens_q.diff().tolist()) for part in (q, k, v))
    return torch.cat([reference_attention(*document, softmax_scale, causal) for document in zip(*parts, strict=True)])


@pytest.fixture(autouse=True)
def flash_kernels(monkeypatch):
    """The kernels need a GPU. All that chooses among them and prepares their arguments is that of `transformers`."""
    kernels = (reference_attention, reference_varlen, None, flash._pad_input, flash._unpad_input)
    monkeypatch.setattr(flash, "_lazy_imports", lambda *_, **__: kernels)
    monkeypatch.setattr(flash, "_loaded_implementation", None)


@pytest.fixture
def recurrent_kernels(monkeypatch):
    """Stand-ins for causal-conv1d and flash-linear-attention, which are as strict about their arguments."""
    convolve, scan = modeling_lfm2.causal_conv1d_fn, modeling_qwen3_next.torch_chunk_gated_delta_rule

    def convolve_documents(states, weight, bias, activation=None, seq_idx=None, **_):
        if seq_idx is None:
            return convolve(states, weight, bias, activation=activation)
        assert seq_idx.dtype == torch.int32 and seq_idx.shape == states[:, 0].shape
        rows = []
        for row, numbers in zip(states.split(1), seq_idx, strict=True):
            documents = row.split(numbers.unique_consecutive(return_counts=True)[1].tolist(), dim=-1)
            rows.append(torch.cat([convolve(part, weight, bias, activation=activation) for part in documents], dim=-1))
        return torch.cat(rows)

    def scan_documents(query, key, value, g, beta, cu_seqlens=None, **_):
        assert len(query) == 1
        spans = pairwise([0, query.shape[1]] if cu_seqlens is None else cu_seqlens.tolist())
        documents = ([part[:, start:end] for part in (query, key, value, g, beta)] for start, end in spans)
        return torch.cat([scan(*parts, use_qk_l2norm_in_kernel=True)[0] for parts in documents], dim=1), None

    monkeypatch.setattr(modeling_lfm2, "causal_conv1d_fn", convolve_documents)
    monkeypatch.setattr(modeling_qwen3_next, "causal_conv1d_fn", convolve_documents)
    monkeypatch.setattr(modeling_qwen3_next, "torch_chunk_gated_delta_rule", scan_documents)


class Packed:
    """Three rows of several documents and the shortest row, and the documents in them."""

    def __init__(self, output):
        self.data = shardsmith.load(output)
        several = [row for row in self.data if len(self.lengths(row)) > 1]
        self.rows = [min(self.data, key=lambda row: sum(self.lengths(row))), *several[-3:]]
        self.documents = [
            document
            for row in self.rows
            for document in torch.tensor(row["input_ids"][: sum(self.lengths(row))]).split(self.lengths(row))
        ]

    def lengths(self, row):
        if "seq_lengths" in row:
            return row["seq_lengths"].tolist()
        ends = [place + 1 for place, token in enumerate(row["input_ids"]) if token == self.data.vocabulary.eos]
        return [end - start for start, end in pairwise([0, *ends])]

    def batch(self, **options):
        return self.data.collator(**options)(self.rows)

    @torch.no_grad()
    def leak(self, model, batch):
        """How far the states of the documents in the batch are from those of each alone."""
        states = model(**batch).last_hidden_state
        if len(states) == len(self.documents):
            lengths = list(map(len, self.documents))
        else:
            lengths = [sum(self.lengths(row)) for row in self.rows]
        rows = states.reshape(len(lengths), -1, states.shape[-1])
        together = torch.cat([row[:length] for row, length in zip(rows, lengths, strict=True)])
        alone = torch.cat([model(document[None], use_cache=False).last_hidden_state[0] for document in self.documents])
        return (together - alone).abs().max().item()


@pytest.fixture(scope="module")
def causal(built):
    return Packed(built("causal").output)


@pytest.fixture(scope="module")
def mlm(publish):
    texts = [text[:80] for text in paragraphs()[:100]]
    return Packed(
        publish({"short": texts}, tokenizer=BERT, objective={"name": "mlm", "length": 48, "packing": "best_fit"})
    )


ATTENTIONS = ["eager", "sdpa", "flash_attention_2"]


@pytest.mark.parametrize("attention", ATTENTIONS)
@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_a_decoder_isolates_documents_with_no_flag(causal, kind, attention):
    model = tiny(kind, attention)
    assert causal.leak(model, causal.batch()) < 1e-3
    assert causal.leak(model, causal.batch(shape="flat")) < 1e-3
    assert causal.leak(model, causal.batch(isolate_documents=False)) > 0.1


MOVES = {
    "comprehension": lambda batch, device: {name: value.to(device) for name, value in batch.items()},
    "method": lambda batch, device: batch.to(device, non_blocking=True),
    "accelerate": send_to_device,
    "accelerate, of a dict": lambda batch, device: send_to_device(dict(batch), device),
    "lightning": move_data_to_device,
    "pinned, from a worker": lambda batch, device: pin_memory(pickle.loads(pickle.dumps(batch))).to(device),
}


@pytest.mark.parametrize("move", MOVES)
def test_isolation_survives_a_move_to_a_device(causal, move, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone)  # pinning needs a GPU
    moved = MOVES[move](causal.batch(), torch.device("meta"))
    assert {value.device.type for value in moved.values() if torch.is_tensor(value)} == {"meta"}
    twice = MOVES["comprehension"](MOVES[move](causal.batch(), torch.device("cpu")), "cpu")
    for attention in ("sdpa", "flash_attention_2"):
        assert causal.leak(tiny("llama", attention), twice) < 1e-3


def test_numpy_batches_isolate_once_they_are_tensors(causal):
    batch = {name: torch.from_numpy(array) for name, array in causal.batch(tensors="numpy").items()}
    assert causal.leak(tiny("llama"), batch) < 1e-3


@pytest.mark.parametrize(("kind", "options"), [("lfm2", {}), ("qwen3_next", {"shape": "flat"})])
def test_a_hybrid_model_isolates_documents_in_its_kernels(causal, kind, options, recurrent_kernels):
    assert causal.leak(tiny(kind), causal.batch(**options)) < 1e-3


@pytest.mark.parametrize("kind", ["lfm2", "qwen3_next"])
def test_without_its_kernels_a_hybrid_model_stops_or_takes_a_row_for_each_document(causal, kind):
    with pytest.raises(ValueError, match="keep packed sequences apart"):
        tiny(kind)(**causal.batch())
    assert causal.leak(tiny(kind), causal.batch(shape="documents")) < 1e-3


@pytest.mark.parametrize("attention", ATTENTIONS)
@pytest.mark.parametrize("kind", ["bert", "modernbert", "roberta"])
def test_an_encoder_isolates_packed_documents_on_request(mlm, kind, attention):
    model = tiny(kind, attention)
    assert mlm.leak(model, mlm.batch()) > 0.1
    assert mlm.leak(model, mlm.batch(isolate_documents=True)) < 1e-3
    if kind == "bert" or (kind, attention) == ("modernbert", "flash_attention_2"):
        assert mlm.leak(model, mlm.batch(isolate_documents=True, shape="rows")) < 1e-3


def test_boundaries_are_not_given_to_a_loader_that_would_slice_them(causal):
    loader = torch.utils.data.DataLoader(causal.rows, 2, collate_fn=causal.data.collator())
    with pytest.raises(shardsmith.UserError, match="dispatch_batches=False"):
        list(prepare_data_loader(loader, dispatch_batches=True, put_on_device=True))


@pytest.mark.parametrize("attention", ["sdpa", "flash_attention_2"])
def test_trainer_accumulates_the_gradient_of_the_documents_alone(causal, attention, tmp_path):
    model = tiny("llama", attention, transformers.AutoModelForCausalLM)
    expected = copy.deepcopy(model)
    # GPT-2 has one separator between documents. It opens the later one, and is the last label of the earlier one.
    documents = [
        torch.tensor(row["input_ids"][start : min(end + 1, row["seq_lengths"].sum())])
        for row in causal.rows
        for start, end in pairwise([0, *row["seq_lengths"].cumsum()])
    ]
    labels = sum(len(document) - 1 for document in documents)
    for document in documents:
        expected(document[None], labels=document[None], num_items_in_batch=labels).loss.backward()
    torch.optim.SGD(expected.parameters(), lr=1).step()

    steps = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 2, "max_steps": 1}
    plain = {"optim": "sgd", "learning_rate": 1, "max_grad_norm": 0, "remove_unused_columns": False}
    arguments = transformers.TrainingArguments(tmp_path, save_strategy="no", **steps, **plain)
    transformers.Trainer(model, arguments, causal.data.collator(), train_dataset=causal.rows).train()
    torch.testing.assert_close(model.state_dict(), expected.state_dict(), atol=1e-4, rtol=0)
