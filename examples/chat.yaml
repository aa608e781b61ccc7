# Conversations packed into rows, with labels on the assistant's turns alone.
#   snakemake --cores 2 --configfile examples/chat.yaml
#   python examples/train_gpt.py results-chat
sources:
  - path: examples/data/talks.jsonl
    chat: messages # the column; or {prompt: question, completion: answer}
    loss: assistant # or `last`, or `all`

# Its own template is used. For another: {name: ..., chat_template: examples/data/chatml.jinja}
tokenizer: HuggingFaceTB/SmolLM2-135M-Instruct

objective:
  name: causal
  length: 256

partition:
  valid: 0.2

output: results-chat
